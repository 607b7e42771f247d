// Lets a page ask for a poll now, without importing main.js.

export const polls = new EventTarget();

/** Replaces any poll that is waiting or under way. */
export const pollNow = () => void polls.dispatchEvent(new Event('wanted'));
