# Every table of shop.sql, through the connection `shop`, into the lake's catalog `main`.
name: shop
ingestion_definition:
  connection_name: shop
  table_configuration:
    query_based_connector_config:
      cursor_columns: [id]
  objects:
    - schema:
        source_schema: main
        destination_catalog: main
        destination_schema: bronze
    - table:
        source_schema: main
        source_table: orders
        destination_catalog: main
        destination_schema: bronze
        table_configuration:
          scd_type: SCD_TYPE_2
          row_filter: quantity > 0
          query_based_connector_config:
            cursor_columns: [placed_at]
