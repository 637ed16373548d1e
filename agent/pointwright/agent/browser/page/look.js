// One observation of a document: its controls and text, what is in view first, and the boxes that show a secret.

const SNAPSHOTS_KEPT = 8;
const LEAST_COST = 16; // Characters. A short cell takes as long to measure as a sentence.
const MOST_IN_VIEW = 5; // Times the limit.

const distanceFromView = (rect) => Math.max(0, rect[1] - VIEWPORT[3], -rect[3], rect[0] - VIEWPORT[2], -rect[2]);

// All that is in view, then the nearest of the rest while there is room. It returns them in the page's order.
function nearest(things, room, rectOfThing, cost) {
  const ranked = things.map((thing, order) => ({ thing, order, distance: distanceFromView(rectOfThing(thing)) }));
  const chosen = [];
  for (const each of ranked.sort((a, b) => a.distance - b.distance)) {
    if (room <= 0 && (each.distance || room <= (1 - MOST_IN_VIEW) * cost.limit)) return [inOrder(chosen), true];
    const spent = cost.of(each.thing);
    if (spent) chosen.push(each);
    room -= spent;
  }
  return [inOrder(chosen), false];
}
const inOrder = (chosen) => chosen.sort((a, b) => a.order - b.order).map((each) => each.thing);

function listControls(controls, floaters, limit) {
  const faces = new Map();
  const isReachable = (node) => {
    const face = faceOf(node);
    return face && canReach(rectOf(face), reachOf(face)) && faces.set(node, face) ? 1 : 0;
  };
  const [nodes, partial] = nearest(controls, limit, rectOf, { of: isReachable, limit });
  const listed = nodes.map((node) => ({ node, face: faces.get(node), known: identify(node, faces.get(node)) }));
  const namesakes = Map.groupBy(listed, ({ known }) => known.name);
  const twins = Map.groupBy(listed, ({ known }) => `${known.name}\n${known.context}`);
  for (const each of listed) {
    const { node, face, known } = each;
    const rect = outline(face);
    const shown = overlap(rect, clipOf(face));
    const [inView, point] = [area(shown) > 0, middle(shown)];
    const isCovered = inView && (floaters.some((floater) => liesAt(floater, point, face)) || isSunk(face)) && !freeSpot(node, face, shown);
    const company = twins.get(`${known.name}\n${known.context}`).length > 1 ? "twins" : namesakes.get(known.name).length > 1 ? "namesakes" : "none";
    each.entry = { node, company, signature: signatureOf(node, known, company), rect: inView ? shown : rect };
    each.row = controlRow(node, known, each.entry.rect, inView, isCovered ? ["covered"] : []);
  }
  return [listed, partial];
}

const lineOf = remember((node) => (/^(inline|contents|table-cell)/.test(displayOf(node)) && parentOf(node) ? lineOf(parentOf(node)) : node));

function listText(texts, lids, limit) {
  const length = (text) => (isReadable(text) && !isBuried(text, lids) ? Math.max(text.data.length, LEAST_COST) : 0);
  const [nodes, partial] = nearest(texts, limit, (text) => rectOf(parentOf(text)), { of: length, limit });
  const lines = [];
  let last;
  for (const text of nodes) {
    const [holder, rect] = [parentOf(text), rectOf(text)];
    if (!last || lineOf(parentOf(last)) !== lineOf(holder)) lines.push({ text: "", above: rect[3] < 0 });
    else if (!area(overlap(rectOf(last), [rect[0] - 1, rect[1], rect[2] + 1, rect[3]]))) lines.at(-1).text += " ";
    lines.at(-1).text += text.data;
    last = text;
  }
  const whole = lines.map((line) => tidy(line.text)).join("\n");
  const firstInView = Math.max(0, lines.findIndex((line) => !line.above));
  return [whole.slice(0, MOST_IN_VIEW * limit), firstInView, partial || whole.length > MOST_IN_VIEW * limit];
}

// `secrets` are only those that this document is known to show already.
function findMasks(texts, fields, secrets) {
  const passwords = fields.filter((field) => isPassword(field) && field.value);
  const hidden = [...secrets, ...kept.passwords];
  if (!passwords.length && !hidden.length) return { masks: [], hidden };
  const shows = (text) => hidden.some((secret) => text.includes(secret) || tidy(text).includes(tidy(secret)));
  const lines = Map.groupBy(texts, (text) => lineOf(parentOf(text))).values();
  // A secret can be spread over several elements, and then its whole line goes.
  const showing = [...lines].flatMap((line) => (line.some((text) => shows(text.data)) ? line.filter((text) => shows(text.data)) : shows(line.map((text) => text.data).join("")) ? line : []));
  const open = fields.filter((field) => field.type !== "password" && (passwords.includes(field) || shows(field.value)));
  const masks = [...showing.map((text) => overlap(rectOf(text), clipInside(parentOf(text)))), ...open.map((field) => overlap(rectOf(field), clipOf(field)))];
  return { masks: masks.filter(area), hidden };
}

function look(id, limits, secrets) {
  const [texts, fields, floaters, dialogs] = [[], [], [], []];
  const { controls } = !document.documentElement ? { controls: [] } : findControls((node) => {
    if (isText(node)) return texts.push(node);
    if (node.localName === "input" || node.localName === "textarea") fields.push(node);
    else if (node.localName === "dialog" || node.role?.endsWith("dialog")) dialogs.push(node);
    if (positionOf(node) !== "static") floaters.push({ node, rect: rectOf(node) });
  });
  fields.forEach(notePassword);
  const [listed, fewerControls] = listControls(controls, floaters.filter(({ rect }) => !distanceFromView(rect)), limits.elements);
  const [text, firstInView, lessText] = listText(texts, floaters.filter(({ node }) => isLid(node)), limits.characters);
  const { masks, hidden } = findMasks(texts, fields, secrets);
  if (id) kept.snapshots.set(id, { place: placeNow(), listed: listed.map(({ entry }) => entry) });
  if (kept.snapshots.size > SNAPSHOTS_KEPT) kept.snapshots.delete(kept.snapshots.keys().next().value);
  return {
    masks, firstInView,
    rows: listed.map(({ row }) => row),
    title: withoutPasswords(document.title).slice(0, 200),
    text: withoutPasswords(text),
    dialogs: dialogs.map((dialog) => withoutPasswords(spell(phrasesIn(dialog, isPassword))).slice(0, limits.characters)),
    partial: fewerControls || lessText,
    holdsSecret: hidden.length > 0 || masks.length > 0,
    size: [innerWidth, innerHeight],
  };
}

// Where a child frame is drawn, or null if no scrolling reveals it.
function frameView(owner) {
  if (!isDrawn(owner) || isSqueezedAway(owner) || !canReach(rectOf(owner), reachOf(owner))) return null;
  return { inside: insideOf(owner), shown: overlap(insideOf(owner), clipOf(owner)) };
}
