// Password fields and the user's masks: what they show must reach neither pixels nor names.

const isPassword = (node) =>
  node.localName === "input" &&
  !INPUT_ROLES[node.type] &&
  (node.type === "password" ||
    /disc|circle|square/.test(styleOf(node).webkitTextSecurity) ||
    window.pointwrightPasswords?.has(node) || // A reveal toggle turns the type to text.
    /passw(or)?d|passphrase|\bpwd\b/i.test([node.autocomplete, node.name, node.id].join(" ")) ||
    /^(\w+ ){0,2}password$/i.test(node.placeholder));

const wordsIn = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

function findSecrets(roots, selectors) {
  const matching = (selector) => roots.flatMap((root) => [...root.querySelectorAll(selector)]);
  const holders = [...selectors.flatMap(matching), ...matching("input").filter(isPassword)];
  const secrets = new Set();
  // Hidden holders count too: a tooltip elsewhere can repeat them.
  for (const holder of holders) {
    const parts = document.createTreeWalker(holder, NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT);
    for (let part = holder; part; part = parts.nextNode()) {
      const isTyped = part.matches?.("textarea, input:not([type=checkbox], [type=radio])");
      secrets.add(wordsIn(part.nodeType === Node.TEXT_NODE ? part.data : isTyped ? part.value : "").join(" "));
    }
  }
  const words = new Set([...secrets].flatMap(wordsIn).filter((word) => word.length > 2));
  const long = [...secrets].filter((secret) => secret.length > 5);
  return {
    usedMasks: selectors.filter((selector) => matching(selector).length),
    // A name that is not drawn is given up for one shared word. Drawn words must repeat a whole secret.
    hintsAtSecret: (name) => words.size > 0 && wordsIn(name).some((word) => words.has(word)),
    repeatsSecret: (text) => long.some((secret) => ` ${wordsIn(text).join(" ")} `.includes(` ${secret} `)),
  };
}
