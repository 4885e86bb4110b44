-- A month of page views, in time order. Every value is a function of the row
-- number, so the table is the same on any machine and with any thread count.

-- A uniform number in [0, 1), and an integer in [0, n), fixed by x and a salt.
CREATE MACRO unit(x, salt) AS (hash(x::bigint * 64 + salt) >> 11)::double / 9007199254740992;
CREATE MACRO uniform(x, salt, n) AS floor(unit(x, salt) * n)::bigint;
-- An integer in [1, n] whose frequency falls as 1/k.
CREATE MACRO zipf(x, salt, n) AS floor(pow(n + 1, unit(x, salt)))::bigint;
CREATE MACRO pick(x, salt, items) AS items[zipf(x, salt, len(items))];
-- A pronounceable word that stands for k.
CREATE MACRO syllable(k, salt) AS
    substr('bacodefigahujokalemonapiqurasetovuwaxiyozemitrstanelinorus', 1 + 2 * uniform(k, salt, 28), 2);
CREATE MACRO word(k) AS left(syllable(k, 60) || syllable(k, 61) || syllable(k, 62) || syllable(k, 63), 4 + k % 5);
CREATE MACRO topic(x, salt) AS pick(x, salt, ['news', 'shop', 'sport', 'video', 'travel', 'recipes', 'forum',
    'weather', 'music', 'jobs', 'cars', 'garden', 'finance', 'games', 'health', 'checkout', 'café', '旅行']);
CREATE MACRO host(site) AS word(site) || '-' || site || pick(site, 1, ['.example', '.test', '.invalid']);

CREATE VIEW events AS
WITH views AS (
    -- A session's views lie within a few thousand rows of each other.
    SELECT range AS i, range // 4096 * 1024 + floor(pow(unit(range, 1), 2) * 1024)::bigint AS visit
    FROM range(row_count())
), visits AS (
    SELECT *,
        floor(pow(unit(visit, 2), 2) * row_count() / 3)::bigint AS person,
        zipf(visit, 3, 20000) AS site,
        CASE WHEN unit(i, 4) < 0.15 THEN zipf(i, 5, 2000000) END AS phrase
    FROM views
), pages AS (
    SELECT *, site * 1000003 + zipf(i, 6, 20000) AS page, zipf(person, 7, 5000) AS town FROM visits
)
SELECT
    (hash(i) >> 1)::bigint AS event_id,
    TIMESTAMP '2025-03-01' + to_seconds(i * 2678000 // row_count() + uniform(i, 8, 300)) AS event_time,
    event_time::date AS event_date,
    site::integer AS site_id,
    (hash(person * 64 + 9) >> 1)::bigint AS user_id,
    (hash(visit * 64 + 10) >> 1)::bigint AS session_id,
    uniform(person, 11, 4294967296) AS client_ip,
    pick(i, 12, ['view', 'view', 'view', 'click', 'scroll', 'play', 'signup', 'purchase']) AS event_type,
    'https://' || CASE WHEN site % 3 = 0 THEN 'www.' ELSE '' END || host(site) || '/' || topic(page, 13) || '/'
        || word(page) || '-' || word(page + 7) || '/' || uniform(page, 14, 1000000)
        || CASE WHEN unit(i, 15) < 0.12 THEN '?utm_source=' || word(zipf(i, 16, 200)) || '&ref=' || uniform(i, 17, 100000)
                ELSE '' END AS url,
    upper(left(word(page), 1)) || substr(word(page), 2) || ' ' || word(page + 7) || ' and '
        || word(zipf(page, 18, 5000)) || ' - ' || topic(page, 13) || ' | ' || word(site) AS title,
    CASE WHEN unit(visit, 19) < 0.65
         THEN 'https://' || host(zipf(visit, 20, 50000)) || '/' || topic(visit, 21) || '/' || word(zipf(visit, 22, 10000))
         ELSE '' END AS referrer,
    coalesce(word(phrase) || ' ' || topic(phrase, 23) || ' ' || word(phrase // 7), '') AS search_phrase,
    CASE WHEN phrase IS NULL THEN 0 ELSE zipf(visit, 24, 30) END::smallint AS search_engine,
    CASE WHEN unit(visit, 25) < 0.04 THEN zipf(visit, 26, 400) END::integer AS campaign_id,
    pick(town, 27, ['US', 'IN', 'DE', 'BR', 'GB', 'JP', 'FR', 'ID', 'CA', 'MX', 'ES', 'IT', 'PL', 'NL', 'KR',
        'TR', 'AU', 'SE', 'NG', 'AR', 'VN', 'EG', 'ZA', 'NO', 'NZ']) AS country,
    town::integer AS region_id,
    word(town + 100000) AS city,
    pick(town, 28, ['en', 'es', 'de', 'pt', 'ja', 'fr', 'hi', 'id', 'it', 'pl']) AS lang,
    pick(person, 29, ['phone', 'desktop', 'desktop', 'tablet', 'tv']) AS device,
    pick(person, 30, ['Android', 'Windows', 'iOS', 'macOS', 'Linux', 'ChromeOS']) AS os,
    pick(person, 31, ['Chrome', 'Safari', 'Edge', 'Firefox', 'Opera', 'Crawler']) AS browser,
    'Mozilla/5.0 (' || os || ' ' || (16 - zipf(person, 32, 8)) || '; ' || device || ') ' || browser || '/'
        || (135 - zipf(person, 33, 40)) || '.0' AS user_agent,
    pick(person, 34, [390, 1920, 412, 1366, 1536, 360, 2560, 768, 1280, 3840])::smallint AS screen_width,
    pick(person, 34, [844, 1080, 915, 768, 864, 800, 1440, 1024, 720, 2160])::smallint AS screen_height,
    unit(visit, 35) < 0.3 AS is_new_user,
    browser = 'Crawler' AS is_bot,
    CASE WHEN unit(i, 36) < 0.96 THEN 200 ELSE pick(i, 37, [304, 404, 301, 500, 403, 503]) END::smallint AS status,
    (40 + 300 * pow(-ln(1 - unit(i, 38)), 1.7))::integer AS load_ms,
    CASE WHEN unit(i, 39) < 0.8 THEN zipf(i, 40, 1800) END::integer AS seconds_on_page,
    2000 + zipf(page, 41, 5000000) + uniform(i, 42, 500) AS bytes_sent,
    round(unit(i, 43), 3) AS scroll_depth,
    CASE WHEN event_type = 'purchase' THEN (99 + zipf(i, 44, 200000)) * 0.01 END::decimal(12, 2) AS revenue
FROM pages;
