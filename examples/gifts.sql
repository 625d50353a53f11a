/* config
env { job.name = gifts }
*/

CREATE TABLE orders WITH (
  'connector' = 'LocalFile',
  'type' = 'source',
  'path' = 'examples/data/orders.csv',
  'file_format_type' = 'csv',
  'csv_use_header_line' = 'true',
  'schema' = '{ fields { id = int, city = string, gift = boolean } }'
);

CREATE TABLE screen WITH ('connector' = 'Console', 'type' = 'sink');

INSERT INTO screen SELECT id, upper(city) AS city FROM orders WHERE gift = true;
