-- Every paid call, as amounts by day in UTC. kind is model, search or dify, and name is the model
-- or provider. held_usd is the estimate for the calls whose cost is not known, or not yet.
-- is_capped is 0 for validation runs, which have their own caps.
CREATE TABLE ledger (
    day TEXT NOT NULL,
    caller TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    is_capped INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    unpriced_calls INTEGER NOT NULL,
    cost_usd REAL NOT NULL,
    held_usd REAL NOT NULL,
    PRIMARY KEY (day, caller, kind, name, is_capped)
);

INSERT INTO ledger
SELECT day, caller, 'search', provider, 1, calls, iif(cost_usd IS NULL, calls, 0),
    coalesce(cost_usd, 0), 0
FROM search_fees;

DROP TABLE search_fees;

-- Until now, only the records of answers and runs knew what models had cost.
INSERT INTO ledger
SELECT substr(created_at, 1, 10), 'visitor:earlier',
    iif(json_extract(value, '$.job') = 'dify', 'dify', 'model'), json_extract(value, '$.model'), 1,
    count(*), count(*) - count(json_extract(value, '$.cost_usd')),
    total(json_extract(value, '$.cost_usd')), 0
FROM turns, json_each(record, '$.calls') GROUP BY 1, 3, 4;

INSERT INTO ledger
SELECT substr(created_at, 1, 10), 'validation', 'model', 'models and searches', 0, sum(calls),
    sum(unpriced_calls), total(spent_usd), 0
FROM runs WHERE calls GROUP BY 1;
