// The Diff page: what a changed query would have written, against what its job wrote. Its link has the form's fields.
import { get } from '../api.js';
import { byId, command, empty, html, note, patch } from '../dom.js';
import * as format from '../format.js';
import { Form } from '../replay/fields.js';
import { Runner } from '../replay/runner.js';
import { stretch } from '../replay/times.js';
import { go, push, replace } from '../router.js';
import { showResult } from './result.js';

/** @import { Diff, Job, ListedJob } from './types.js' */

const origins = { flags: 'Jobs from flags', sql: 'Jobs in SQL', view: 'Views', go: 'Jobs in Go' };
/** @type {HTMLFormElement} */ const element = byId('diff');
/** @type {HTMLSelectElement} */ const choice = byId('diff-job');
const form = new Form(element), notes = byId('diff-notes');
/** @type {Runner<Diff>} */ const runner = new Runner('diff', showResult);
/** @type {Job | undefined} */ let job;
let visit = 0, vacant = false;

/** @param {URLSearchParams} fields */
const linkOf = fields => new URLSearchParams([...fields, ['compare', 'on']]);

/** A link with only a job shows its query. With compare, it has the whole changed one. @param {URLSearchParams} parameters */
export async function enter(parameters) {
  if (!parameters.size && runner.shown().size) { // the page is as it was left
    parameters = linkOf(runner.shown());
    replace('diff', parameters);
  }
  const mine = ++visit;
  try {
    /** @type {ListedJob[]} */ const jobs = await get('diff/jobs', {});
    const name = parameters.get('job') ?? (jobs.find(each => each.Name === job?.Name) ?? jobs.find(each => each.Kind !== 'go') ?? jobs[0])?.Name;
    if (mine !== visit) return;
    offerJobs(jobs, name);
    /** @type {Job | undefined} */ const found = name ? await get('diff/job', { job: name }) : undefined;
    if (mine === visit) present(found, parameters);
  } catch (error) {
    if (mine !== visit) return;
    present(undefined, parameters);
    runner.fail(error);
  }
}

export function leave() {
  visit++;
  runner.stop();
}

/** @param {import('../overview/types.js').Overview} overview */
export function update(overview) {
  if (vacant && overview.Jobs?.length) enter(new URLSearchParams());
}

/** @param {ListedJob[]} jobs @param {string} [chosen] */
function offerJobs(jobs, chosen) {
  element.hidden = !jobs.length;
  vacant = !chosen;
  choice.replaceChildren(...Object.entries(origins).flatMap(([kind, label]) => {
    const options = jobs.filter(each => each.Kind === kind)
      .map(({ Name }) => html('option', { value: Name }, kind === 'view' ? Name.replace(/^view\./, '') : Name));
    return options.length ? [html('optgroup', { label }, ...options)] : [];
  }));
  choice.value = chosen ?? '';
}

/** @param {Job | undefined} found @param {URLSearchParams} parameters */
function present(found, parameters) {
  job = found;
  const usable = job && !job.Obstacle ? job.Kind === 'flags' ? 'flags' : 'sql' : '';
  for (const part of /** @type {NodeListOf<HTMLFieldSetElement>} */ (element.querySelectorAll('fieldset'))) {
    part.hidden = part.disabled = !usable || !String(part.dataset.for).includes(usable);
  }
  patch(byId('diff-about'), job && describe(job));
  if (job && usable && parameters.has('compare')) {
    parameters.set('job', job.Name);
    fill(parameters);
    return runner.restore(form.values());
  }
  runner.clear();
  if (!job) return patch(notes, empty('No job or view yet. A diff compares a changed query with what one of them has written.'));
  if (!parameters.has('job')) replace('diff', { job: job.Name });
  fill(new URLSearchParams({ job: job.Name, ...job.Fields }));
  if (job.Obstacle) patch(notes, note(`No diff here: ${job.Obstacle}.`, ''), job.Command && command(job.Command));
}

/** @param {Job} described */
function describe({ Streams, Committed, Zone }) {
  const batches = Committed ? `has committed batches ${stretch(Committed)} (${format.zoneName(Zone)})` : 'has not committed a batch yet';
  return `It reads ${Streams?.join(', ') || 'no stream'}, and ${batches}.`;
}

/** @param {URLSearchParams} fields */
function fill(fields) {
  form.fill(fields);
  markChanges();
}

/** Shows which fields are no longer the job's. */
function markChanges() {
  const fields = form.values(), own = Object.entries(job?.Fields ?? {});
  const changed = own.filter(([name, value]) => (fields.get(name) ?? '') !== value.replaceAll('\r\n', '\n')).map(([name]) => name);
  for (const field of element.querySelectorAll('[name]')) field.classList.toggle('changed', changed.includes(String(field.getAttribute('name'))));
  byId('diff-undo').hidden = !changed.length;
}

element.addEventListener('submit', event => {
  event.preventDefault();
  const fields = form.values();
  push('diff', linkOf(fields));
  runner.run(fields);
});
element.addEventListener('keydown', event => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) element.requestSubmit();
});
element.addEventListener('input', markChanges);
choice.addEventListener('change', () => go('diff', { job: choice.value }));
byId('diff-undo').addEventListener('click', () => fill(new URLSearchParams({ ...Object.fromEntries(form.values()), ...job?.Fields })));
