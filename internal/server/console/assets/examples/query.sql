/* config
env { job.name = adults }
*/

CREATE TABLE people WITH (
  'connector' = 'FakeSource',
  'type' = 'source',
  'row.num' = '20',
  'int.max' = '90',
  'schema' = '{ fields { name = string, age = int } }'
);

CREATE TABLE job_log WITH ('connector' = 'Console', 'type' = 'sink');

INSERT INTO job_log SELECT upper(name) AS name, age FROM people WHERE age >= 18;
