// From a ref or a point to one pinned element, and to a spot where input reaches it.

const SPOTS = [[0.5, 0.5], [0.2, 0.5], [0.8, 0.5], [0.5, 0.2], [0.5, 0.8], [0.1, 0.1], [0.9, 0.9]];
const refuse = (code, reason) => ({ refusal: [code, reason] });

function topmostAt(point) {
  let hit = document.elementFromPoint(...point);
  for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(...point)) && inner !== hit; ) hit = inner;
  return hit;
}

const controlAround = (hit) => closest(hit, declaredRole) ?? closest(hit, (step) => step.localName === "label")?.control ?? closest(hit, looksClickable);
// A card's middle can belong to a button inside it.
function reaches(hit, node, face) {
  const owner = closest(hit, (step) => step === node || step === face || declaredRole(step) || step.control === node || step.hasAttribute("onclick"));
  const fillsIt = () => holds(node, owner) && area(rectOf(owner)) >= 0.8 * area(rectOf(face)); // Such as a button in a link.
  return Boolean(owner) && (owner === node || owner === face || owner.control === node || fillsIt());
}

const spotsIn = (rect) => SPOTS.map(([across, down]) => [rect[0] + width(rect) * across, rect[1] + height(rect) * down]);
const freeSpot = (node, face, rect) => spotsIn(rect).find((spot) => reaches(topmostAt(spot), node, face));

function nameOfCover(hit) {
  const cover = closest(hit, (step) => /fixed|sticky|absolute/.test(styleOf(step).position)) ?? hit;
  const words = cover && withoutPasswords(spell(phrasesIn(cover, isPassword))).slice(0, 80);
  return cover ? `a ${cover.role ?? cover.localName}${words ? ` that says "${words}"` : /^[\w-]{1,24}$/.test(cover.id) ? ` (#${cover.id})` : ""}` : "the edge of the page";
}

function differenceOf(entry, pointedAt = false) {
  if (!entry.node.isConnected) return "is no longer on the page";
  if (!entry.signature) return null;
  if (!faceOf(entry.node)) return "is no longer shown";
  const part = changedPart(entry, pointedAt);
  return part ? `has changed its ${part}` : null;
}

function pin(slot, entry, spot) {
  const { node } = entry;
  const face = faceOf(node) ?? node;
  kept.pins[slot] = { ...entry, face, spot, drawnAt: rectOf(face) };
  if (node.closest(":disabled:not(fieldset)") || node.ariaDisabled === "true") kept.pins[slot].isDisabled = true;
  const row = (control) => controlRow(control, identify(control), outline(faceOf(control) ?? control), true);
  // Enter in a field presses its form's first submit button.
  const submitter = node.localName === "input" && [...(node.form?.elements ?? [])].find((other) => other.type === "submit");
  const isBare = !entry.signature;
  return {
    row: isBare ? null : row(node), submitter: submitter ? row(submitter) : null,
    kind: node.localName === "select" ? (node.size > 1 || node.multiple ? "list" : "dropdown") : entryKind(node),
    disabled: Boolean(kept.pins[slot].isDisabled),
  };
}

function entryKind(node) {
  if (node.matches("input") && /^(date|time|month|week|datetime-local|range|color)$/.test(node.type)) return "picker";
  if (node.matches("input:read-only, textarea:read-only") && !INPUT_ROLES[node.type]) return "readonly";
  return node.matches("input:read-write, textarea") || node.isContentEditable ? "text" : "other";
}

const newControls = remember((snapshot) => {
  const listed = new Set(snapshot.listed.map((entry) => entry.node));
  const fresh = findControls(() => {}).controls.filter((node) => !listed.has(node) && faceOf(node));
  return Map.groupBy(fresh, (node) => namesOf(node, faceOf(node)).name);
});
const heirsOf = (entry, snapshot) =>
  (newControls(snapshot).get(entry.signature.name) ?? []).map((node) => ({ ...entry, node })).filter((heir) => !differenceOf(heir));

// Whether a look-alike is the same control drawn again, and not the next row in its place. A page that draws itself
// again also draws other rows' controls.
function wasRedrawn(entry, heir, snapshot) {
  const block = blockAround(heir.node);
  if (!block || block.querySelector("h1") || (entry.node.id && entry.node.id === heir.node.id && !recordAround(parentOf(heir.node)))) return true;
  const isOfAnotherRow = (other) => other.signature.name === entry.signature.name || other.signature.surroundings[0] !== entry.signature.surroundings[0];
  return snapshot.listed.some((other) => other !== entry && !other.node.isConnected && isOfAnotherRow(other) && heirsOf(other, snapshot).length);
}

function pinRef(slot, id, index) {
  const snapshot = kept.snapshots.get(id);
  if (!snapshot || snapshot.place !== placeNow()) return refuse("STALE_REF", "The page has navigated since that snapshot.");
  let entry = snapshot.listed[index];
  if (!entry.node.isConnected && entry.company !== "twins") {
    const heirs = heirsOf(entry, snapshot);
    if (heirs.length > 1) return refuse("AMBIGUOUS_TARGET", `That element was replaced by ${heirs.length} alike. Observe again.`);
    if (heirs.length && wasRedrawn(entry, heirs[0], snapshot)) entry = heirs[0];
  }
  const difference = differenceOf(entry);
  return difference ? refuse("STALE_REF", `That element ${difference}.`) : pin(slot, entry);
}

const entryOf = (node, company = "namesakes") => ({
  node, company,
  signature: isControl(node) && faceOf(node) ? signatureOf(node, identify(node), company) : null,
});

// `moved` is null where the snapshot listed no control at the point, so that pixels must tell.
function pinPoint(slot, id, point) {
  const hit = topmostAt(point);
  if (!hit) return refuse("NOT_FOUND", "That point is outside the page.");
  const [node, snapshot] = [controlAround(hit) ?? hit, kept.snapshots.get(id)];
  const listed = snapshot?.listed.find((entry) => entry.node === node);
  const wasThere = listed && snapshot.listed.filter((entry) => within(entry.rect, point));
  const moved = !snapshot || snapshot.place !== placeNow() || (wasThere?.length ? !wasThere.includes(listed) || Boolean(differenceOf(listed)) : null);
  return { ...pin(slot, entryOf(node, listed?.company), point), moved };
}

const pinFocus = (slot) => pin(slot, entryOf(focused() ?? document.documentElement));

// The point in the child frame's own pixels, if the child is what lies there. Without a point, whether it has the focus.
function enterFrame(owner, point) {
  if (!point) return focused() === owner ? { inside: insideOf(owner) } : null;
  return topmostAt(point) === owner ? { inside: insideOf(owner) } : null;
}

function spotOn(slot, mayScroll) {
  const entry = kept.pins[slot];
  const difference = entry ? differenceOf(entry) : "is no longer on the page";
  if (difference) return refuse(entry?.spot ? "SCREEN_MOVED" : "STALE_REF", `That element ${difference}.`);
  const { node, face } = entry;
  entry.drawnAt = rectOf(face);
  if (entry.spot) return reaches(topmostAt(entry.spot), node, face) ? { spot: entry.spot } : refuse("SCREEN_MOVED", "Something else is at that point now.");
  const shown = overlap(outline(face), clipOf(face));
  const spot = area(shown) && freeSpot(node, face, shown);
  if (spot) return { spot };
  if (mayScroll) return face.scrollIntoView({ block: "center", inline: "center", behavior: "instant" }), { scrolled: true };
  return refuse("COVERED", `It is under ${nameOfCover(area(shown) ? topmostAt(middle(shown)) : null)}. Close that first.`);
}

// From a share of the child frame's width and height to a spot in this document.
function spotOnFrame(owner, slot, shares, mayScroll) {
  const inside = insideOf(owner);
  const spot = [inside[0] + width(inside) * shares[0], inside[1] + height(inside) * shares[1]];
  if (slot === "first") kept.pins.first = { node: owner, face: owner, drawnAt: rectOf(owner) }; // Input that lands in this document has missed.
  if (isTurned(owner)) return refuse("COVERED", "It is in a rotated frame. Use a point.");
  if (within(clipOf(owner), spot) && topmostAt(spot) === owner) return { spot };
  if (!mayScroll) return refuse("COVERED", `It is under ${nameOfCover(topmostAt(spot))}. Close that first.`);
  owner.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  const { left, top, height: tall, width: wide } = owner.getBoundingClientRect();
  scrollBy({ left: left + wide * shares[0] - innerWidth / 2, top: top + tall * shares[1] - innerHeight / 2, behavior: "instant" });
  return { scrolled: true };
}

const viewSize = () => [innerWidth, innerHeight];

function isPinned(hit) {
  const entry = kept.pins.first;
  return Boolean(entry) && reaches(hit, entry.node, entry.face) && !differenceOf(entry, true);
}

// False for what acts on the press itself, as a menu button or a suggestion does.
function awaitsClick() {
  const { node, face } = kept.pins.first;
  const actsOnPress = (part) => part && (kept.pressable.has(part) || part.onmousedown || part.onpointerdown);
  const isIntact = Boolean(isControl(node) && face.isConnected && area(rectOf(face)));
  return isIntact && entryKind(node) === "other" && !opensMenu(node) && ![node, parentOf(node)].some(actsOnPress);
}

// Whether a press became no click because its element moved, or was drawn again, before the release.
function hasSlipped() {
  const { face, drawnAt, signature } = kept.pins.first;
  if (face.isConnected) return area(rectOf(face)) > 0 && !within(rectOf(face), middle(drawnAt));
  const successor = controlAround(topmostAt(middle(drawnAt)));
  return Boolean(signature && successor) && !changedPart({ ...kept.pins.first, node: successor });
}
