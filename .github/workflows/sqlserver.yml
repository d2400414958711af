# Runs the tests of the SQL Server connector against SQL Server itself, in place of the double.
name: SQL Server

on:
  workflow_dispatch:
  pull_request:
    paths:
      - .github/workflows/sqlserver.yml
      - lib/connectors/sql/**
      - lib/connectors/sqlserver/**
      - tests/**/*sqlserver*

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container: debian:12
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:2022-latest
        env:
          ACCEPT_EULA: "Y"
          MSSQL_SA_PASSWORD: Tds-s3cret
          # Change data capture is a job of the Agent's.
          MSSQL_AGENT_ENABLED: "true"
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -b -U sa -P Tds-s3cret -Q 'SELECT 1'"
          --health-interval 5s --health-retries 36
    steps:
      - name: Install git and make
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - name: Build
        run: scripts/setup python odbc && make
      # The tests that need the double or the samples are skipped, which CI=true would forbid.
      - name: Test
        run: CI=false "$(scripts/venv test)/bin/python" -m pytest -c tests/pytest.ini tests -k sqlserver
        env:
          INLET_TEST_SQLSERVER_URL: sqlserver://sa:Tds-s3cret@sqlserver:1433?TrustServerCertificate=true
