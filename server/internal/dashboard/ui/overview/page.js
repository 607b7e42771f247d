// The first page: the store's figures, charts, jobs, receivers and batches.
import { byId } from '../dom.js';
import { pollNow } from '../poll.js';
import { showActivity } from './activity.js';
import { showBatches } from './batches.js';
import { showJobs } from './jobs.js';
import { showStore } from './store.js';
import { Timeline } from './timeline.js';

/** @type {HTMLSelectElement} */ const span = byId('span');
/** @type {HTMLInputElement} */ const filter = byId('job-filter');
/** @type {import('./types.js').Overview | undefined} */ let shown;
let timeline = new Timeline(Number(span.value));

span.addEventListener('change', () => {
  timeline = new Timeline(Number(span.value));
  pollNow();
});
filter.addEventListener('input', pollNow);
addEventListener('resize', () => shown && byId('jobs').clientWidth && showJobs(shown)); // a graph's layout depends on the width

export const wanted = () => ({ ...timeline.wanted, filter: filter.value });

/** @param {import('./types.js').Overview} overview */
export function update(overview) {
  if (!overview.History) return; // another page asked for this one
  shown = overview;
  timeline.merge(overview, overview.History);
  showStore(overview);
  showActivity(timeline, overview);
  showJobs(overview);
  showBatches(overview.Jobs ?? []);
}
