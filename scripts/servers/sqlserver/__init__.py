"""A double of SQL Server: TDS 7.4 on loopback, and a part of T-SQL that is translated for SQLite.

It is written from MS-TDS and Microsoft's reference, and refuses what it does not know. Unlike SQL Server, it
lets one transaction at a time write to a database, and readers never wait.
"""
