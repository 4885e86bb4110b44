-- Totals over narrow columns.
SELECT count(*) AS views, count(campaign_id) AS paid, sum(bytes_sent) AS bytes, avg(load_ms) AS load_ms,
    min(event_time) AS earliest, max(event_time) AS latest
FROM events;

-- A selective filter and a few groups.
SELECT status, count(*) AS views, avg(load_ms) AS load_ms
FROM events WHERE status >= 400 AND NOT is_bot
GROUP BY status ORDER BY views DESC;

-- One visitor's history: a needle in a haystack.
SELECT event_time, event_type, url
FROM events WHERE user_id = (SELECT min(user_id) FROM events WHERE event_date = DATE '2025-03-09')
ORDER BY event_time, event_id;

-- Distinct integers.
SELECT count(DISTINCT user_id) AS users, count(DISTINCT session_id) AS sessions FROM events;

-- Distinct strings.
SELECT count(DISTINCT search_phrase) AS phrases, count(DISTINCT referrer) AS referrers FROM events;

-- A distinct count beside plain aggregates.
SELECT region_id, count(DISTINCT user_id) AS users, count(*) AS views, sum(revenue) AS revenue
FROM events GROUP BY region_id ORDER BY users DESC LIMIT 20;

-- Several short string keys.
SELECT country, device, browser, count(*) AS views, avg(scroll_depth) AS depth,
    count(*) FILTER (WHERE event_type = 'purchase') AS purchases
FROM events GROUP BY country, device, browser ORDER BY country, device, browser;

-- The commonest searches.
SELECT search_phrase, count(*) AS searches, count(DISTINCT user_id) AS users
FROM events WHERE search_phrase <> ''
GROUP BY search_phrase ORDER BY searches DESC LIMIT 25;

-- Many integer groups.
SELECT user_id, count(*) AS views, sum(seconds_on_page) AS seconds
FROM events GROUP BY user_id ORDER BY views DESC LIMIT 10;

-- A group for every row.
SELECT event_id, client_ip, count(*) AS copies, max(load_ms) AS slowest
FROM events GROUP BY event_id, client_ip ORDER BY copies DESC, slowest DESC LIMIT 10;

-- Many long string groups.
SELECT url, count(*) AS views FROM events GROUP BY url ORDER BY views DESC LIMIT 10;

-- Many groups of mixed keys.
SELECT user_id, extract(hour FROM event_time) AS hour_of_day, search_phrase, count(*) AS views
FROM events GROUP BY 1, 2, 3 ORDER BY views DESC LIMIT 10;

-- A substring search.
SELECT count(*) AS views FROM events WHERE url LIKE '%/checkout/%';

-- Several patterns, then string aggregates.
SELECT site_id, min(url) AS first_url, max(title) AS last_title, count(*) AS views
FROM events WHERE title LIKE '%and%garden%' AND url NOT LIKE '%utm_source%' AND referrer <> ''
GROUP BY site_id ORDER BY views DESC LIMIT 10;

-- A search that ignores case.
SELECT lang, count(*) AS views FROM events WHERE title ILIKE '%TRAVEL | ka%' GROUP BY lang ORDER BY lang;

-- A regular expression that extracts.
SELECT regexp_replace(referrer, '^https?://([^/]+)/.*$', '\1') AS source, count(*) AS views,
    avg(length(referrer)) AS mean_length
FROM events WHERE referrer <> ''
GROUP BY 1 HAVING count(*) > 100 ORDER BY views DESC LIMIT 25;

-- Regular expressions that filter.
SELECT os, count(*) AS views
FROM events WHERE user_agent ~ '^.*(Firefox|Edge)/1[0-2][0-9]\.0$' AND url ~ '^.*/(news|sport)/[a-z]+-[a-z]+/[0-9]{1,5}$'
GROUP BY os ORDER BY os;

-- String functions on every row.
SELECT lower(split_part(url, '/', 4)) AS section, count(*) AS views, avg(length(title)) AS title_length
FROM events GROUP BY 1 ORDER BY views DESC;

-- One site's dashboard for one week.
SELECT date_trunc('hour', event_time) AS hour_start, count(*) AS views, count(DISTINCT session_id) AS sessions,
    sum(CASE WHEN referrer = '' THEN 1 ELSE 0 END) AS direct
FROM events WHERE site_id = 3 AND event_date BETWEEN DATE '2025-03-10' AND DATE '2025-03-16'
GROUP BY 1 ORDER BY 1;

-- Top-n of whole rows.
SELECT * FROM events WHERE url LIKE '%/video/%' ORDER BY load_ms DESC, event_id LIMIT 20;

-- Top-n by a string.
SELECT title, event_time FROM events WHERE NOT is_bot ORDER BY title, event_time LIMIT 100;

-- A large sort of numbers, read in the middle.
SELECT load_ms, bytes_sent, event_id FROM events ORDER BY load_ms, bytes_sent DESC, event_id
LIMIT 10 OFFSET (SELECT count(*) / 2 FROM events);

-- A large sort of strings, every position of which counts.
SELECT sum(place % 1000 * (load_ms % 7)) AS checksum
FROM (SELECT load_ms, row_number() OVER (ORDER BY url, event_id) AS place FROM events WHERE device = 'phone') AS ranked;

-- The gaps between each visitor's views.
SELECT count(*) AS gaps, count(*) FILTER (WHERE event_time > previous + INTERVAL '30 minutes') AS comebacks
FROM (SELECT event_time, lag(event_time) OVER (PARTITION BY user_id ORDER BY event_time) AS previous FROM events) AS steps
WHERE previous IS NOT NULL;

-- The best three of each group.
SELECT country, site_id, revenue, place
FROM (SELECT country, site_id, sum(revenue) AS revenue,
        rank() OVER (PARTITION BY country ORDER BY sum(revenue) DESC) AS place
    FROM events WHERE revenue IS NOT NULL GROUP BY country, site_id) AS ranked
WHERE place <= 3 ORDER BY country, place;

-- A moving frame.
SELECT site_id, max(recent) AS worst
FROM (SELECT site_id, sum(load_ms) OVER (PARTITION BY site_id ORDER BY event_time, event_id
        ROWS BETWEEN 49 PRECEDING AND CURRENT ROW) AS recent
    FROM events WHERE event_date < DATE '2025-03-11') AS moving
GROUP BY site_id ORDER BY worst DESC LIMIT 10;

-- Groups of groups: sessions by their length.
SELECT least(views, 20) AS depth, count(*) AS sessions, avg(bought) AS conversion
FROM (SELECT count(*) AS views, max(CASE WHEN event_type = 'purchase' THEN 1 ELSE 0 END) AS bought
    FROM events GROUP BY session_id) AS visits
GROUP BY 1 ORDER BY 1;
