// Numbers, texts and times for people. Times are in the browser's zone, unless one is given.

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const brief = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });

/** @param {number} n */
export const count = n => whole.format(n);

/** @param {number} n @param {string} noun */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} n */
export const compact = n => brief.format(n);

/** Adds commas, and rounds nothing. @param {number | string} n */
export const exact = n => String(n).replace(/\d+/, digits => whole.format(BigInt(digits)));

/** @type {Record<string, string>} */
const escapes = { '\x07': 'a', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't', '\v': 'v' };

/** Escapes what a page would hide or obey, as the server does elsewhere. @param {string} text */
export const visible = text => text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, c => {
  const hex = c.charCodeAt(0).toString(16);
  return `\\${escapes[c] ?? (c < '\x80' ? `x${hex.padStart(2, '0')}` : `u${hex.padStart(4, '0')}`)}`;
});

/** @param {number} n */
export const rate = n => `${n < 100 ? rough.format(n) : count(n)}/s`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${rough.format(n / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/** @type {[number, string][]} */
const units = [[86400e3, 'd'], [3600e3, 'h'], [60e3, 'min'], [1000, 's']];

/** @param {number} ms */
export function span(ms) {
  const [size, unit] = units.find(([size]) => ms >= size) ?? [1, 'ms'];
  return ms === 0 ? '0' : `${rough.format(ms / size)} ${unit}`;
}

/** @param {number} duration in nanoseconds */
export const milliseconds = duration => duration / 1e6;

/** @param {number} d in nanoseconds */
export const duration = d => span(milliseconds(d));

/** @param {string} time @returns {number} milliseconds, or 0 for Go's zero time */
export const instant = time => Math.max(Date.parse(time), 0);

/** @param {number} n @param {number} [width] */
const pad = (n, width = 2) => String(n).padStart(width, '0');

/** @typedef {string} Zone an IANA name, UTC, or an offset such as +05:30; the browser's if empty */

/** @type {Map<Zone, Intl.DateTimeFormat>} */ const offsetFormats = new Map();

/** @param {number} ms @param {Zone} [zone] @returns {string} the zone's offset at that time, such as +05:30 */
function offsetText(ms, zone = '') {
  if (/^[+-]\d\d:\d\d$/.test(zone)) return zone;
  const format = offsetFormats.get(zone) ?? new Intl.DateTimeFormat('en', { timeZone: zone || undefined, timeZoneName: 'longOffset' });
  offsetFormats.set(zone, format);
  return format.format(ms).split('GMT')[1] || '+00:00';
}

/** @param {number} ms @param {Zone} [zone] @returns {number} the milliseconds by which the zone is ahead of UTC at that time */
export function offset(ms, zone) {
  const text = offsetText(ms, zone), [hours, minutes, seconds = 0] = text.slice(1).split(':').map(Number);
  return (text[0] === '+' ? 1 : -1) * (hours * 3600 + minutes * 60 + seconds) * 1000;
}

/** @param {number} ms @param {Zone} [zone] @returns {Date} one whose UTC fields are the zone's wall clock */
const wallClock = (ms, zone) => new Date(ms + offset(ms, zone));

/** @param {number} ms @param {Zone} [zone] */
export function date(ms, zone) {
  const d = wallClock(ms, zone);
  return `${pad(d.getUTCFullYear(), 4)}-${pad(d.getUTCMonth() + 1)}-${pad(d.getUTCDate())}`;
}

/** @param {number} ms @param {Zone} [zone] */
export function clock(ms, zone) {
  const d = wallClock(ms, zone), fraction = d.getUTCMilliseconds();
  return `${pad(d.getUTCHours())}:${pad(d.getUTCMinutes())}:${pad(d.getUTCSeconds())}${fraction ? `.${pad(fraction, 3)}` : ''}`;
}

/** @param {number} ms @param {Zone} [zone] */
export const dateTime = (ms, zone) => `${date(ms, zone)} ${clock(ms, zone)}`;

/** Leaves out today's date. @param {number} ms @param {Zone} [zone] */
export const moment = (ms, zone) => date(ms, zone) === date(Date.now(), zone) ? clock(ms, zone) : dateTime(ms, zone);

/** RFC 3339, which means the same to a reader in any zone. @param {number} ms @param {Zone} [zone] */
export const stamp = (ms, zone) => `${date(ms, zone)}T${clock(ms, zone)}${offsetText(ms, zone).replace('+00:00', 'Z')}`;

/** @param {Zone} [zone] @returns {string} such as UTC, UTC+05:30 or Europe/Paris */
export function zoneName(zone) {
  const name = zone || new Intl.DateTimeFormat().resolvedOptions().timeZone;
  return /^[+-]/.test(name) ? `UTC${name}` : name;
}

/**
 * Turns a time as the pages show it, in the browser's zone, into RFC 3339. Other text is left for the server to read or refuse.
 * @param {string} text
 */
export function readTime(text) {
  const [, day, time] = text.match(/^(\d{4}-\d\d-\d\d)?[ T]?(\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?$/) ?? [];
  const meant = day ?? date(Date.now()), ms = Date.parse(`${meant}T${time ?? '00:00'}`);
  return (day || time) && !Number.isNaN(ms) && date(ms) === meant ? stamp(ms) : text;
}

/** @param {string} time @param {number} now */
export function ago(time, now) {
  const age = now - instant(time);
  if (!instant(time)) return 'never';
  return age < 2000 ? 'just now' : `${span(Math.round(age / 1000) * 1000)} ago`;
}
