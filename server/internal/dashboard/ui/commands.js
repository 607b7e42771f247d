// What an empty store offers to type.
import { empty } from './dom.js';

export const firstRecord = () => empty('No stream yet. The first record makes one:', 'echo hello | streamctl ingest --dir DIR --stream logs');

/** @param {string} [stream] */
export const firstJob = (stream = 'logs') =>
  empty('No job yet. This one counts words:', `streamctl run --dir DIR --stream ${stream} --job words --words --window 10s`);
