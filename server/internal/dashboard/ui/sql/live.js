// When a live query runs again.
import { haveChanged } from './query.js';

/** @import { Result } from './query.js' */

const shortestRest = 1000, retryRest = 5000, checkEvery = 1000;
/** A query rests this many times as long as it ran, so it takes at most a fifth of the time. */
const restFactor = 4;
/** A query that reads the clock has another answer without new data. */
const readsClock = /\b(now|current_timestamp|current_date|localtimestamp)\b/i, clockEvery = 5000;

/** @param {number} ms @param {AbortSignal} signal */
async function sleep(ms, signal) {
  await new Promise(wake => {
    const wakeUp = () => wake(signal.removeEventListener('abort', wakeUp));
    signal.addEventListener('abort', wakeUp);
    setTimeout(wakeUp, ms);
  });
  signal.throwIfAborted();
}

/** @param {Result} result @returns {number} the least time before it runs again */
export const restAfter = result => Math.max(result.Failure ? retryRest : shortestRest, restFactor * result.took);

/** @param {Result} result @param {AbortSignal} signal */
async function isDue(result, signal) {
  if (result.Failure || !result.Inputs || readsClock.test(result.script) && Date.now() - result.at >= clockEvery) return true;
  return haveChanged(result.Inputs, signal);
}

/** Returns when the result may be out of date, and the page is visible. @param {Result} result @param {AbortSignal} signal */
export async function untilDue(result, signal) {
  await sleep(restAfter(result), signal);
  while (document.hidden || !await isDue(result, signal)) await sleep(checkEvery, signal);
  signal.throwIfAborted();
}
