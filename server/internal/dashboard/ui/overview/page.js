// The Overview page, which hands each poll to its parts.
import { byId } from '../dom.js';
import { pollNow } from '../poll.js';
import { showActivity } from './activity.js';
import { showBatches } from './batches.js';
import { showJobs } from './jobs.js';
import { showStore } from './store.js';
import { Timeline } from './timeline.js';

/** @type {HTMLSelectElement} */ const span = byId('span');
let timeline = new Timeline(Number(span.value));

span.addEventListener('change', () => {
  timeline = new Timeline(Number(span.value));
  pollNow();
});

export const wanted = () => timeline.wanted;

/** @param {import('./types.js').Overview} overview */
export function update(overview) {
  timeline.merge(overview.History);
  showStore(overview, timeline);
  showActivity(timeline, overview.Jobs ?? []);
  showJobs(overview);
  showBatches(overview.Jobs ?? []);
}
