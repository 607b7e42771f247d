CREATE TABLE e (k bigint, x double precision, s text, t timestamptz) WITH (event_time = 't', lateness = '5s', lane = 's');
CREATE MATERIALIZED VIEW v AS
WITH hopped AS (SELECT * FROM hop(e, t, '30 seconds', '1 minute')),
  sums AS (SELECT k, sum(x) AS total FROM e GROUP BY k),
  untimed AS (SELECT k, date_trunc('second', t) AS t FROM e)
SELECT 'totals' AS part, concat_ws(' ', count(*), sum(k), avg(x), min(s), max(t), bool_and(k > 1), stddev(x), count(DISTINCT k),
    percentile_cont(0.5) WITHIN GROUP (ORDER BY x), approx_count_distinct(k), approx_percentile(x, 0.5), sum(x::numeric)) AS value FROM e
UNION ALL SELECT 'totals of changes', concat_ws(' ', min(total), max(total)) FROM sums
UNION ALL SELECT DISTINCT 'distinct', k::text FROM e
UNION ALL SELECT 'windows', concat_ws(' ', window_end, count(*), count(DISTINCT k)) FROM hopped GROUP BY window_end
UNION ALL SELECT 'top', concat_ws(' ', k, x) FROM (SELECT k, x FROM e ORDER BY x DESC LIMIT 3) r
UNION ALL SELECT 'top of changes', concat_ws(' ', k, total) FROM (SELECT * FROM sums ORDER BY total LIMIT 2) r
UNION ALL SELECT 'top of a window', concat_ws(' ', window_end, x)
  FROM (SELECT *, rank() OVER (PARTITION BY window_end ORDER BY x) AS place FROM hopped) r WHERE place = 1
UNION ALL SELECT 'over a window', concat_ws(' ', window_end, x, lead(x) OVER (PARTITION BY window_end ORDER BY x))
  FROM tumble(e, t, '1 minute')
UNION ALL SELECT 'over rows', concat_ws(' ', t, lag(x) OVER w, dense_rank() OVER w, max(x) OVER (w ROWS 2 PRECEDING))
  FROM e WINDOW w AS (PARTITION BY k ORDER BY t)
UNION ALL SELECT 'over a range', concat_ws(' ', t, sum(x) OVER (PARTITION BY k ORDER BY t RANGE '40 seconds' PRECEDING)) FROM e
UNION ALL SELECT 'sessions', concat_ws(' ', k, window_start, window_end, count(*))
  FROM session(e, t, '30 seconds', k) GROUP BY k, window_start, window_end
UNION ALL SELECT 'sessions that change', concat_ws(' ', t, window_start, window_end) FROM session(untimed, t, '30 seconds', k)
UNION ALL SELECT 'join', concat_ws(' ', a.x, b.x) FROM e a JOIN e b ON a.k = b.k AND b.t > a.t AND b.t <= a.t + '40 seconds'
UNION ALL SELECT 'outer join', concat_ws(' ', a.x, b.x) FROM e a LEFT JOIN e b ON a.k = b.k AND b.t > a.t AND b.t <= a.t + '40 seconds'
UNION ALL SELECT 'anti join', x::text FROM e a WHERE NOT EXISTS (SELECT 1 FROM e b WHERE b.k = a.k + 1)
UNION ALL VALUES ('constant', 'once')
WITH NO DATA;
