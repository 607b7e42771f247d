-- values
SELECT *, _offset FROM a
-- empty
SELECT k, count(*) FROM nothing GROUP BY k
-- integers
SELECT n + k, n - k, n * k, n / k, n % k, -n, abs(n), n::text, n::boolean, b::bigint, b::text, n::float8 = 9007199254740992,
  n <> 0 AND 10 / n > 1, n = 0 OR 10 / n > 1, NOT b, b IS TRUE, b IS NOT FALSE, n IS NULL, n IS DISTINCT FROM k, n IN (3, k, NULL), n NOT IN (1, 2),
  CASE WHEN n = 0 THEN d WHEN b THEN 1 / n ELSE 0.12345 END, coalesce(k, d, 0), nullif(n, 3), greatest(n, d), least(s, 'b'), greatest(k),
  n > -9223372036854775807 - 1, j = '{"x": [1, 2]}', j::text
FROM a
-- numerics
SELECT d + n, d - 0.00001, d * d, d % 0.7, -d, abs(d), floor(d), ceil(d), sign(d), round(d), round(d, 2), round(d, -1), trunc(d), trunc(d, 1), trunc(d, -2),
  d / 3, 1 / nullif(d, 0), d / -0.07, d / 10000, d / 7 / 3, k / 7.0 * 100, round(d / 3, 2), d / 3 > 0.5, d::bigint, d::float8, (d / 3)::float8,
  d::numeric(12,2), d::text, (k * 1.50)::text, (d / 4)::text, f::numeric, round(f::numeric, 2)
FROM a
-- doubles
SELECT f + d, f - 1, f * f, f / 3, -f, abs(f), floor(f), ceil(f), round(f), trunc(f), sign(f), sqrt(abs(f)), f::bigint,
  f * 'Infinity', 'NaN' / f, f < 'NaN', f * 0 IN (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
FROM a
-- text
SELECT s || '''\${x} :p0', s = 'it''s "q" \ ${x} :name $1', length(s), octet_length(s), lower(s), upper(s), reverse(s), md5(s), position('é' IN s), position('' IN s),
  starts_with(s, 'a/'), left(s, n), right(s, n), substring(s FROM n), substr(s, n, 9), substring(s, 2, k), split_part(s, '/', k), split_part(s, '/', -1),
  split_part(s, '', 1), split_part(s, '😀', 2), replace(s, '\', '$1'), replace(s, '', 'x'), repeat(s, k - 2), trim(s), ltrim(s, '😀 '), rtrim(s, 'é😀'), btrim(s, ''),
  lpad(s, 8, '😀x'), rpad(s, k - 2), rpad(s, 9, ''), concat(s, NULL, k), concat_ws(s, 'a', NULL, 'b'),
  s LIKE '%\%\_%', s LIKE '😀_😀_', s LIKE '%a%b_%c', s LIKE '%!l%e' ESCAPE '!', s ILIKE '%οδοσ i%', s LIKE '',
  s ~ 'line$', s ~ '_.l', s ~* '^straße', s ~ '\$\{x\}', regexp_extract(s, 'id=([^&]+)', 1), regexp_extract(s, '(x)?(/)', 1), regexp_extract(s, 'b*', 0),
  substring(s FROM '/(.*)/'), regexp_replace(s, '([a-z])(/)?', '\2\11$1\&\\\x\9'), regexp_replace(s, '[^a-z]', '<\&>', 'gi'), regexp_replace(s, '^.', '', 'g')
FROM a ORDER BY s DESC
-- casts
SELECT s::bigint, s::float8, s::numeric(5,1), (s || '.25')::text, ('2024-02-0' || k)::date, ('2024-02-29T0' || k || ':00:00.5+05:30')::timestamptz,
  ('2024-02-29 0' || k || ':30')::timestamptz, (k % 2)::text::boolean, d::text
FROM b
-- times
SELECT t + '1 month 1 day 1.5 seconds', t - interval '1 year', t + '36 hours', t - day, t + (t - '2024-01-01'), t - day > '24 hours', day + k, day - day, t::date, t::text, day::text,
  date_trunc('week', t), date_trunc('quarter', t), date_trunc('ms', t), date_bin('7 minutes', t, '2030-01-01'), to_timestamp(f / 1e6), make_date(2024, k, 29),
  t AT TIME ZONE 'Europe/Berlin', t AT TIME ZONE 'EST',
  (t + '90 minutes')::timestamp AT TIME ZONE 'Europe/Berlin', t::timestamp AT TIME ZONE 'EST', extract(epoch FROM t), extract(second FROM t), extract(milliseconds FROM t), extract(dow FROM day),
  extract(isoyear FROM t), extract(week FROM t), extract(century FROM t), extract(epoch FROM t - day), extract(hour FROM t - day), date_part('epoch', t),
  to_char(t, 'YYYY YY IYYY-IW-ID Q MM DD DDD D WW W CC J HH HH24:MI:SS.MS US FF2 SSSS am "of ${x}" Month FMDay dy RM FMDD TZ'), to_char(day, 'YYYY'), to_char(t, '')
FROM a
-- aggregates
SELECT k, count(*), count(s), count(DISTINCT n), sum(n), sum(DISTINCT n), avg(d), avg(id) FILTER (WHERE b), sum(f), avg(f), sum(f) FILTER (WHERE id = 4),
  sum(CASE WHEN id = 1 THEN 'Infinity' ELSE f END), min(s), max(s), min(t), max(t - day), count(DISTINCT t - day), bool_and(b), bool_or(b), percentile_cont(0.3) WITHIN GROUP (ORDER BY f)
FROM a GROUP BY k HAVING count(*) > 1 ORDER BY k NULLS FIRST
-- digits
SELECT x / y, x / 7 / y, f::numeric, (x / y)::float8, sum(f) OVER (ORDER BY _offset ROWS 3 PRECEDING), avg(f * 1e-9) OVER () FROM digits
-- totals
SELECT *, (SELECT sum(f) FROM a), (SELECT d FROM totals WHERE k = 1) FROM (SELECT count(*), sum(k), avg(k), avg(k::float8), max(s) FROM nothing) none
-- joins
SELECT 1, a.id, b.s FROM a LEFT JOIN b ON a.k = b.k AND a.d < b.d
UNION ALL SELECT 2, a.id, b.s FROM a RIGHT JOIN b ON a.d = b.d
UNION ALL SELECT 3, a.d, b.s FROM a FULL JOIN b ON a.k = b.k AND a.n > 0
-- subqueries
SELECT id, k IN (SELECT k FROM b), EXISTS (SELECT 1 FROM b WHERE b.d = a.d) FROM a
WHERE EXISTS (SELECT 1 FROM a x WHERE x.id = a.id + 1) AND NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.id)
-- over
SELECT id, row_number() OVER w, rank() OVER w, dense_rank() OVER w, lag(s) OVER w, lead(d, 2, n) OVER w, count(*) OVER w, sum(f) OVER (w ROWS 1 PRECEDING),
  avg(d) FILTER (WHERE b) OVER (w ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), max(s) OVER (), row_number() OVER (),
  count(*) OVER (ORDER BY t DESC RANGE BETWEEN '10 seconds' PRECEDING AND CURRENT ROW), sum(id) OVER (ORDER BY day RANGE '36 hours' PRECEDING),
  sum(id) OVER (ORDER BY d RANGE BETWEEN 0.0001 FOLLOWING AND 1 FOLLOWING), sum(id) OVER (ORDER BY f RANGE 1 PRECEDING)
FROM a WINDOW w AS (PARTITION BY k ORDER BY b DESC)
-- top
SELECT * FROM (SELECT s, b, rank() OVER (PARTITION BY k ORDER BY b) AS place FROM a) ranked WHERE place BETWEEN 2 AND 3
-- ties
SELECT s, b FROM a ORDER BY b NULLS FIRST LIMIT 10 OFFSET 1
-- limits
SELECT id FROM (SELECT id FROM a WHERE id > 8 UNION ALL SELECT k FROM b UNION ALL VALUES (70), (60)) stored LIMIT 9 OFFSET 2
-- sets
SELECT k, d FROM a UNION SELECT k, d FROM b UNION SELECT DISTINCT 1, 1.50 ORDER BY 2 DESC, 1 OFFSET 1
-- windows
SELECT 1, id, window_start, window_end FROM tumble(a, t, INTERVAL '7' SECOND, INTERVAL '2' SECOND)
UNION ALL SELECT 2, id, window_start, window_end FROM hop(a, t, INTERVAL '4' SECOND, INTERVAL '10' SECOND)
UNION ALL SELECT 3, id, window_start, window_end FROM session(a, t, INTERVAL '10' SECOND, k)
-- zero fails: division by zero
SELECT 1 / n FROM a
-- overflow fails: out of range
SELECT n * n FROM a
-- wide fails: 14 before the point
SELECT n / 2.0 FROM a
-- narrow fails: at most 24 decimals
SELECT d / 3e13 FROM a
-- tiny fails: sum and avg take doubles
SELECT sum(f * 1e-60) FROM a
