// Elements with the same `src` and configuration share one socket and one fold.
import { Feed } from "./feed.js";

/** Long enough for a framework to put back an element that it has just removed. */
const GRACE_MS = 100;

/** @type {Map<string, { feed: Promise<Feed>, users: number, closing?: ReturnType<typeof setTimeout> }>} */
const shared = new Map();

/**
 * @param {string} url
 * @param {string} config
 */
export function borrowFeed(url, config) {
  const key = JSON.stringify([url, config]);
  const entry = shared.get(key) ?? { feed: Feed.create({ url, config }), users: 0 };
  shared.set(key, entry);
  entry.users += 1;
  clearTimeout(entry.closing);
  const close = () => {
    shared.delete(key);
    entry.feed.then((feed) => feed.close()).catch(() => {});
  };
  const giveBack = () => {
    if (--entry.users === 0) entry.closing = setTimeout(close, GRACE_MS);
  };
  return { feed: entry.feed, giveBack };
}
