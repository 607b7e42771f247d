// The Replay page: a query over a stream's stored records. Its link has the form's fields.
import { explain, get, post } from '../api.js';
import { firstRecord } from '../commands.js';
import { byId, offer, onPress, patch } from '../dom.js';
import { push, replace } from '../router.js';
import { describeClock, explainEmpty } from './clock.js';
import { Form, inFields } from './fields.js';
import { showResult } from './result.js';
import { Runner } from './runner.js';

/** @import { Profile, Replay } from './types.js' */

/** The fields on which the records' own time depends. */
const clockFields = ['time-field', 'time-layout', 'tz', 'year', 'format', 'grep'];
const needTimeField = ['time-layout', 'year', 'week-start', 'lateness'];
/** @type {HTMLFormElement} */ const element = byId('replay');
/** @type {HTMLSelectElement} */ const choice = byId('replay-stream');
const form = new Form(element), clock = byId('replay-clock'), notes = byId('replay-notes');
/** @type {Runner<Replay>} */ const runner = new Runner('replay', show);
/** @type {string[]} */ let streams = [];
/** @type {Promise<Profile | undefined>} */ let profile = Promise.resolve(undefined);
/** Settles once the form has its defaults. */
let ready = Promise.resolve();
let profiling = new AbortController(), visit = 0;

/** Without parameters, the page is as it was left. @param {URLSearchParams} parameters */
export async function enter(parameters) {
  if (!parameters.size && runner.shown().size) {
    parameters = runner.shown();
    replace('replay', parameters);
  }
  const mine = ++visit;
  try {
    streams = await get('replay/streams', {});
  } catch (error) {
    return runner.fail(error);
  }
  if (mine !== visit) return;
  const stream = parameters.get('stream') ?? (streams.includes(choice.value) ? choice.value : streams[0]);
  element.hidden = !stream;
  if (!stream) return patch(notes, firstRecord());
  offer(choice, streams.includes(stream) ? streams : [...streams, stream]);
  if (!parameters.has('stream')) {
    parameters.set('stream', stream);
    replace('replay', parameters);
  }
  if (parameters.size === 1) return start(stream);
  form.fill(parameters);
  describe();
  runner.restore(form.values());
}

export function leave() {
  visit++;
  runner.stop();
}

/** @param {import('../overview/types.js').Overview} overview */
export function update(overview) {
  if (element.hidden && overview.Streams?.length) enter(new URLSearchParams());
}

/** Offers a query that fits the stream, and keeps what is typed meanwhile. @param {string} stream */
function start(stream) {
  runner.clear();
  form.fill(new URLSearchParams({ stream }));
  describe();
  const mine = profile;
  ready = mine.then(found => {
    if (!found || choice.value !== stream || mine !== profile) return;
    form.fill(new URLSearchParams({ ...found.Defaults, ...Object.fromEntries(form.values()) }));
    patch(clock, ...describeClock(found, form.values()));
  });
}

/** Asks what the stream covers, as the form would read it. */
function describe() {
  profiling.abort();
  const { signal } = profiling = new AbortController(), fields = form.values();
  patch(clock, 'Looking at the stream…');
  profile = post('replay/profile', fields, signal).then((/** @type {Profile} */ found) => {
    const names = found.Fields ?? [];
    patch(clock, ...describeClock(found, fields));
    for (const name of ['key', 'time-field']) form.suggest(name, names);
    form.suggest('agg', ['count', ...['sum', 'avg', 'min', 'max'].flatMap(agg => names.map(name => `${agg}:${name}`))]);
    return found;
  }, error => void (signal.aborted || patch(clock, inFields(explain(error), 'replay'))));
}

async function run() {
  await ready;
  const fields = form.values();
  if (fields.size === 1) { // a link with only a stream asks for its defaults
    fields.set('agg', 'count');
    form.fill(fields);
  }
  push('replay', fields);
  describe();
  runner.run(fields);
}

/** @param {Replay} result @param {URLSearchParams} fields */
async function show(result, fields) {
  showResult(result, fields);
  if (result.Rows || result.Stopped) return;
  const placeholder = notes.firstElementChild, found = await profile;
  if (found && placeholder?.textContent === 'No rows.') placeholder.replaceWith(explainEmpty(found, fields));
}

/** @param {string} remedy */
async function apply(remedy) {
  const fields = form.values(), found = await profile;
  if (remedy === 'whole') for (const name of ['from', 'to']) fields.delete(name);
  else if (found) {
    fields.set('time-field', found.TimeField);
    if (found.Format) fields.set('format', found.Format);
    if (found.Defaults['time-field']) fields.set('window', fields.get('window') ?? found.Defaults.window);
  }
  form.fill(fields);
  run();
}

element.addEventListener('submit', event => {
  event.preventDefault();
  run();
});
element.addEventListener('change', async ({ target }) => {
  const { name, value } = /** @type {HTMLInputElement} */ (target);
  if (name === 'stream') {
    push('replay', { stream: value });
    return start(value);
  }
  await ready;
  if (name === 'time-field' && !value.trim()) form.fill(new URLSearchParams([...form.values()].filter(([other]) => !needTimeField.includes(other))));
  if (clockFields.includes(name)) describe();
});
onPress(clock, apply);
onPress(notes, apply);
