"""A double of a Salesforce org: its login, descriptions, REST queries, Bulk API 2.0 queries and reports.

It is written from Salesforce's API reference, and refuses what it does not know.
"""
