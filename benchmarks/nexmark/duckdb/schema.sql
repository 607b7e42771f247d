-- The tables of ../schema.sql, and as much of to_char as the queries use.
CREATE VIEW person AS FROM read_ndjson('${DATA}/person.jsonl', columns = {
  id: 'BIGINT', name: 'TEXT', email_address: 'TEXT', credit_card: 'TEXT', city: 'TEXT', state: 'TEXT',
  date_time: 'TIMESTAMP', extra: 'TEXT'});
CREATE VIEW auction AS FROM read_ndjson('${DATA}/auction.jsonl', columns = {
  id: 'BIGINT', item_name: 'TEXT', description: 'TEXT', initial_bid: 'BIGINT', reserve: 'BIGINT',
  date_time: 'TIMESTAMP', expires: 'TIMESTAMP', seller: 'BIGINT', category: 'BIGINT', extra: 'TEXT'});
CREATE VIEW bid AS FROM read_ndjson('${DATA}/bid.jsonl', columns = {
  auction: 'BIGINT', bidder: 'BIGINT', price: 'BIGINT', channel: 'TEXT', url: 'TEXT',
  date_time: 'TIMESTAMP', extra: 'TEXT'});
CREATE VIEW side AS FROM read_ndjson('${DATA}/side.jsonl', columns = {id: 'BIGINT', label: 'TEXT'});

CREATE MACRO to_char(t, pattern) AS
  strftime(t, CASE pattern WHEN 'YYYY-MM-DD' THEN '%Y-%m-%d' WHEN 'HH24:MI' THEN '%H:%M' END);
