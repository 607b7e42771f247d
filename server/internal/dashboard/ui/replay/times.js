// Times that the server has put in the query's zone. From and To take all that is shown here.

/** @import { Moment, Period } from './types.js' */

/** @param {Moment} moment @param {boolean} [seconds] whether to show them even if they are 0 */
export function show({ Text, Repeated }, seconds = true) {
  const [, date, time, offset] = Text.match(/^(.*)T([\d:.]+)(.*)$/) ?? [];
  return `${date} ${seconds || hasSeconds({ Text }) ? time : time.slice(0, 5)}${Repeated ? offset : ''}`;
}

/** @param {Moment} moment */
export const hasSeconds = ({ Text }) => !/T\d\d:\d\d:00[Z+-]/.test(Text);

/** @param {Period} period */
export const stretch = ({ First, Last, Sampled }) =>
  First.Text === Last.Text ? `at ${show(First)}` : `from ${Sampled ? 'about ' : ''}${show(First)} to ${show(Last)}`;
