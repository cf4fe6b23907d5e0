"""Queries as people write them for each engine, and the tables that they read."""
# ruff: noqa: E501

TABLES = [
    "CREATE TABLE orders (id integer, customer varchar(20), total decimal(8, 2), placed_at timestamp NULL, qty integer)",
    "INSERT INTO orders VALUES (1, 'Acme', 10, '2026-12-02 10:00:00', 3), (2, 'O''Dell', 10, '2026-12-10 11:00:00', 0),"
    " (3, 'Acme', 7.5, '2026-11-01 09:00:00', 1), (4, NULL, 10, NULL, NULL), (5, 'Bolt', 2, '2025-01-01 00:00:00', 2)",
    "CREATE TABLE customers (name varchar(20), town varchar(20), doc json)",
    """INSERT INTO customers VALUES ('Acme', 'Ely', '{"a": 1}'), ('Bolt', 'York', '{"a": {"b": 2}}')""",
]

_EVERYWHERE = r"""
SELECT o.id, c.town FROM orders AS o JOIN customers AS c ON o.customer = c.name WHERE c.town = 'Ely' AND o.qty > 1
SELECT o.customer, count(*) n FROM orders o GROUP BY o.customer HAVING sum(o.total) >= .5 ORDER BY n DESC, 1 LIMIT 2
SELECT EXTRACT(YEAR FROM o.placed_at) FROM orders o WHERE EXTRACT(MONTH FROM o.placed_at) = 12
SELECT SUBSTRING(o.customer FROM 1 FOR 2), TRIM(BOTH 'A' FROM o.customer), POSITION('c' IN o.customer) FROM orders o
SELECT id FROM orders WHERE total > ALL (SELECT total FROM orders WHERE customer = 'Bolt') OR qty BETWEEN -1 AND 1e1
SELECT o.id FROM orders o ORDER BY o.total DESC, o.id OFFSET 1 ROWS FETCH FIRST 2 ROWS ONLY
SELECT o.id FROM orders o FETCH FIRST 2 ROWS ONLY
(SELECT id FROM orders ORDER BY id LIMIT 1) UNION ALL (SELECT qty FROM orders ORDER BY id DESC LIMIT 1)
WITH big AS (SELECT * FROM orders WHERE total > 5) SELECT b.id, rank() OVER (PARTITION BY b.customer ORDER BY b.total) FROM big b
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i FROM n
SELECT CASE WHEN qty > 1 AND total < 5 THEN 'few' ELSE 'O''Dell' END, CAST(placed_at AS date) FROM orders
SELECT id FROM orders WHERE placed_at >= DATE '2026-01-01' AND placed_at < TIMESTAMP '2027-01-01 00:00:00' - INTERVAL '1' DAY
SELECT c.name FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer = c.name AND o.qty IN (1, 2))
SELECT c.name, left(c.town, 1) FROM customers c LEFT OUTER JOIN orders o ON o.customer = c.name WHERE o.id IS NOT NULL;
SELECT sum(total) OVER w FROM orders WINDOW w AS (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)
SELECT t.n FROM (SELECT count(DISTINCT customer) AS n FROM orders) t CROSS JOIN customers LIMIT 10 OFFSET 1
SELECT customer FROM orders EXCEPT SELECT name FROM customers ORDER BY 1
SELECT qty << 1, qty & 1, qty % 2, -qty, ~qty FROM orders WHERE customer NOT LIKE '%!_%' ESCAPE '!'
"""
_POSTGRES_AND_DUCKDB = r"""
SELECT o.id FROM orders o WHERE o.placed_at::date = '2026-12-02' AND o.customer ILIKE '%ac%'
SELECT (total / 3)::numeric(8, 1), total::double precision, placed_at::timestamp with time zone IS NULL FROM orders
SELECT count(*) FROM orders WHERE placed_at > now() - INTERVAL '9000 days' AND placed_at::date <> CURRENT_DATE - 7000
SELECT date_trunc('month', o.placed_at), sum(o.total) FILTER (WHERE o.qty > 0) FROM orders o GROUP BY 1
SELECT DISTINCT ON (o.customer) o.customer, o.id FROM orders o ORDER BY o.customer, o.placed_at DESC NULLS LAST
SELECT id FROM orders WHERE customer = $$O'Dell$$ OR customer = $x$a -- b$x$
SELECT id, E'a\tb' FROM orders WHERE customer = E'O\'Dell' OR customer = 'C:\'
SELECT "id" AS "Order No", o."customer" FROM "orders" o WHERE customer ~ '^A.*' AND customer !~ 'x' /* a /* b */ c */
SELECT (ARRAY[qty, id])[1], array_agg(id ORDER BY id DESC) FROM orders WHERE id = ANY (ARRAY[1, 2]) GROUP BY 1
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total), string_agg(customer, ', ' ORDER BY id) FROM orders
SELECT c.name, l.id FROM customers c, LATERAL (SELECT o.id FROM orders o WHERE o.customer = c.name ORDER BY o.id LIMIT 1) l
SELECT c.name, l.id FROM customers c LEFT JOIN LATERAL (SELECT o.id FROM orders o WHERE o.customer = c.name) l ON true
SELECT g.n FROM generate_series(1, 3) AS g(n) JOIN orders o ON o.id = g.n
SELECT o.a FROM orders AS o(a, b) WHERE o.b IS DISTINCT FROM 'Acme' OFFSET 1
SELECT customer, qty, sum(total) FROM orders GROUP BY GROUPING SETS ((customer), (qty), ())
SELECT customer, sum(total) FROM orders GROUP BY ROLLUP (customer) LIMIT ALL
SELECT c.doc ->> 'a', c.doc->'a'->>'b', c.name || '!' FROM customers c WHERE c.name SIMILAR TO '(A|B).*'
SELECT c FROM customers c WHERE c.town = 'Ely'
SELECT o.id FROM orders o WHERE ARRAY[1, 2] @> ARRAY[o.id] AND ARRAY[1] && ARRAY[qty]
SELECT v.a FROM (VALUES (1, 'x'), (2, 'y')) v(a, b) FULL JOIN orders ON id = a
SELECT id AS order, 2 ^ qty FROM orders WHERE qty NOTNULL
"""
_POSTGRES = r"""
SELECT id FROM orders WHERE customer ~* '^ac' OR customer !~* 'x' OR customer ~~* 'a%'
SELECT to_char(placed_at AT TIME ZONE 'UTC', 'YYYY-MM'), age(placed_at, '2020-01-01') FROM public.orders
SELECT public.orders.id, o.qty FROM public.orders JOIN public.orders o ON o.id = public.orders.qty
SELECT o.id FROM public.orders AS o WHERE o.qty BETWEEN SYMMETRIC 3 AND 1
SELECT doc #>> '{a,b}' FROM customers WHERE doc::jsonb ? 'a' AND doc::jsonb @> '{}' AND doc::jsonb ?| ARRAY['a']
SELECT name FROM customers WHERE to_tsvector(town) @@ to_tsquery('ely') AND inet '10.0.0.1' <<= inet '10.0.0.0/8'
SELECT u.x, u.n FROM unnest('{5,6}'::int[]) WITH ORDINALITY AS u(x, n)
SELECT o.id FROM ONLY orders o WHERE (placed_at, placed_at) OVERLAPS (DATE '2026-01-01', DATE '2027-01-01') FOR SHARE OF o
SELECT row_to_json(o), make_interval(days => qty), overlay(customer PLACING 'x' FROM 1) FROM orders o
SELECT id FROM orders ORDER BY total DESC FETCH FIRST 1 ROW WITH TIES
SELECT customer COLLATE "C", U&'\0041', B'10', current_user FROM orders
SELECT o.id FROM orders o TABLESAMPLE SYSTEM (100)
TABLE orders
"""
_MYSQL = r"""
SELECT `o`.`id` AS `Order No` FROM `orders` `o` WHERE `o`.`customer` = "Acme" LIMIT 1, 2
SELECT id, 5--1 FROM orders WHERE customer = 'O\'Dell' OR customer = "say \"a\"" OR customer LIKE 'a\_\\' # why
SELECT DATE_FORMAT(o.placed_at, '%Y-%m'), COUNT(*) FROM orders o WHERE o.placed_at > NOW() - INTERVAL 9000 DAY GROUP BY 1
SELECT DATE_ADD(placed_at, INTERVAL qty + 1 MONTH), TIMESTAMPDIFF(DAY, placed_at, '2027-01-01'), YEAR(placed_at) FROM orders
SELECT GROUP_CONCAT(DISTINCT o.customer ORDER BY o.customer SEPARATOR '; ') FROM orders o
SELECT customer, SUM(total) FROM orders GROUP BY customer WITH ROLLUP
SELECT id DIV 2, id MOD 2, IF(qty > 1, 'a', 'b'), IFNULL(qty, 0) FROM orders WHERE qty <=> NULL XOR id = 1
SELECT id FROM orders WHERE customer REGEXP '^A' && !(qty = 1) || customer RLIKE 'l$'
SELECT CAST(total AS SIGNED), CONVERT(customer USING utf8mb4), CONVERT(qty, CHAR) FROM orders WHERE BINARY customer = 'Acme'
SELECT o.id FROM orders o STRAIGHT_JOIN customers c ON c.name = o.customer
SELECT o.id FROM orders AS o USE INDEX () WHERE o.customer SOUNDS LIKE 'Akme' LOCK IN SHARE MODE
SELECT JSON_EXTRACT(doc, '$.a') AS 'The A', _utf8mb4'x' COLLATE utf8mb4_bin, N'y', X'41', 0x41, @a FROM customers
SELECT c.name FROM customers c JOIN orders o WHERE o.customer = c.name
"""
_DUCKDB = r"""
FROM orders o WHERE o.qty > 1
FROM orders o SELECT o.id WHERE o.qty == 1
SELECT * EXCLUDE (qty) REPLACE (total * 2 AS total) FROM orders ORDER BY ALL
SELECT o.customer, sum(o.total), FROM orders o GROUP BY ALL
SELECT o.id FROM orders o QUALIFY row_number() OVER (PARTITION BY o.customer ORDER BY o.id) = 1
SELECT id FROM orders QUALIFY row_number() OVER (ORDER BY id) = 1
SELECT [id, qty][1], {'a': id}, customer[1:2], qty // 2, qty ** 2, TRY_CAST(customer AS integer) FROM orders
SELECT list_transform([1, 2], lambda x: x + qty), [x * 2 FOR x IN [1, 2]], customer.upper() FROM orders
SELECT o.id FROM orders o SEMI JOIN customers c ON c.name = o.customer
SELECT a.id, b.id FROM orders a ASOF JOIN orders b ON a.id > b.id
SELECT id FROM orders ANTI JOIN customers ON name = customer
SELECT strftime(placed_at + INTERVAL 3 DAY, '%Y'), date_diff('day', placed_at, DATE '2027-01-01') FROM orders
SELECT id FROM orders UNION ALL BY NAME SELECT qty AS id FROM orders
SELECT max(COLUMNS('id|qty')), 1_000 FROM orders USING SAMPLE 100 PERCENT (bernoulli)
PIVOT orders ON qty IN (1, 2) USING sum(total) GROUP BY customer
"""

QUERIES = {
    engine: [query for text in (_EVERYWHERE, *texts) for query in text.strip().splitlines()]
    for engine, texts in (
        ("postgres", (_POSTGRES_AND_DUCKDB, _POSTGRES)),
        ("mysql", (_MYSQL,)),
        ("duckdb", (_POSTGRES_AND_DUCKDB, _DUCKDB)),
    )
}
