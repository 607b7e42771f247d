// Saves the whole of a query's result as CSV, or nothing.
import { CSV } from '../csv.js';
import { announce, byId, patch, reveal } from '../dom.js';
import * as format from '../format.js';
import { isNumber, stream } from './query.js';

const progress = byId('sql-saving'), refusal = byId('sql-unsaved');

/** @param {string} text */
function refuse(text) {
  patch(progress);
  announce(refusal, text);
  if (text) reveal(refusal);
}

export const clearDownload = () => refuse('');

/** Runs the query again, and throws if signal ends that. @param {string} script @param {AbortSignal} signal */
export async function download(script, signal) {
  let file = new CSV([]), count = 0;
  clearDownload();
  patch(progress, 'Running the query again…');
  signal.addEventListener('abort', clearDownload);
  const { Cut, Failure } = await stream('save', script, {
    columns: columns => file = new CSV(columns.map(column => column.Name), columns.map(isNumber)),
    rows(rows) {
      file.add(rows);
      patch(progress, `${format.counted(count += rows.length, 'row')} so far…`);
    },
  }, signal);
  if (Failure) return refuse(`No file was saved: ${Failure.Message}`);
  if (Cut) return refuse(`No file was saved, as the result has more than ${Cut}. Select less, or export it with streamctl sql --csv.`);
  file.download(`query-${format.stamp(Date.now()).slice(0, 19).replace(/\D/g, '-')}.csv`);
  patch(progress, `Saved ${format.counted(count, 'row')}.`);
}
