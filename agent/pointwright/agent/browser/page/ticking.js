// Knows the elements that a page rewrites again and again by itself, such as a clock or a polled count.

const MOST_TICKERS = 200;
const rewrites = new Map(); // For each element, the era whose timers and fetches rewrote it, and how often.

new MutationObserver((changes) => {
  if (work.cause === null) return;
  const replaced = changes.filter((change) => change.type === "characterData" || change.removedNodes.length);
  for (const node of new Set(replaced.map(({ type, target }) => (type === "characterData" ? target.parentElement : target)))) {
    const last = rewrites.get(node);
    rewrites.delete(node);
    if (node) rewrites.set(node, { era: work.cause, times: last?.era === work.cause ? last.times + 1 : 1 });
    if (rewrites.size > MOST_TICKERS) rewrites.delete(rewrites.keys().next().value);
  }
}).observe(document, { subtree: true, childList: true, characterData: true });

const tickingElements = () => [...rewrites].filter(([node, { times }]) => times > 1 && node.isConnected).map(([node]) => node);
