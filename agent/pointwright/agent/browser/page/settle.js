// Knows which of a page's timers, fetches and animations an action caused, so that only those are waited for.
// An action begins an era. What older work schedules, as a clock or a poll does, stays in the older era.

const { setTimeout: later, clearTimeout: cancel, requestAnimationFrame: nextFrame } = window;
const HORIZON = 1050; // Milliseconds after the action or its last fetch. Later timers are such things as a toast that fades.
const POLL_AFTER = 3; // Rounds of the same request.
const BACKGROUND = -1;

const work = { era: 0, cause: null, task: 0, inTimer: false, began: 0, lastFetch: 0, due: new Map(), fetched: new Map(), wake: () => {} };
const taskEnd = new MessageChannel();
taskEnd.port1.onmessage = () => Object.assign(work, { cause: null, inTimer: false });

function beginEra() {
  Object.assign(work, { era: work.era + 1, cause: null, began: document.timeline.currentTime, due: new Map(), fetched: new Map() });
}

// Until the task ends, since what follows an `await` belongs to it too.
function resume(era, inTimer = false) {
  Object.assign(work, { cause: era, inTimer, task: work.task + 1 });
  taskEnd.port2.postMessage(0);
}

const finished = (key) => work.due.delete(key) && work.wake();

function traceTimer(name, cancelName) {
  const [schedule, unschedule] = [window[name], window[cancelName]];
  window[name] = function (callback, ...rest) {
    if (typeof callback !== "function") return schedule(callback, ...rest);
    const era = cancelName ? (work.cause ?? work.era) : BACKGROUND;
    const id = schedule(function (...given) {
      resume(era, true);
      finished(name + id);
      return callback.apply(this, given);
    }, ...rest);
    if (era === work.era) work.due.set(name + id, performance.now() + (Number(rest[0]) || 0));
    return id;
  };
  if (cancelName) window[cancelName] = (id) => (finished(name + id), unschedule(id));
}
traceTimer("setTimeout", "clearTimeout");
traceTimer("requestAnimationFrame", "cancelAnimationFrame");
traceTimer("setInterval");
window.clearInterval = window.clearTimeout; // Either clears both kinds.

// Requests that go out together are one round. A poll's may differ in a time stamp or, if a timer sends them, a cursor.
function isPoll(address, body) {
  const request = `${address} ${typeof body === "string" ? body.slice(0, 2000) : ""}`.replace(work.inTimer ? /\d+/g : /\d{9,}/g, "");
  const last = work.fetched.get(request) ?? { rounds: 0 };
  if (last.task !== work.task) work.fetched.set(request, { rounds: last.rounds + 1, task: work.task });
  return work.fetched.get(request).rounds > POLL_AFTER;
}

// Returns what to call when the answer is there.
function traceFetch(address, body) {
  const key = {};
  let era = work.cause ?? work.era;
  if (era === work.era && address && isPoll(address, body)) era = BACKGROUND;
  if (era === work.era) work.due.set(key, -Infinity);
  return () => {
    resume(era);
    if (era === work.era) work.lastFetch = performance.now();
    finished(key);
  };
}

for (const [owner, name] of [[window, "fetch"], ...["json", "text", "blob", "arrayBuffer", "formData"].map((name) => [Response.prototype, name])]) {
  const original = owner[name];
  owner[name] = function (...given) {
    return original.apply(owner === window ? window : this, given).finally(traceFetch(given[0]?.url ?? given[0], given[1]?.body));
  };
}

// A stream is waited for as long as its pieces keep coming.
const readPiece = ReadableStreamDefaultReader.prototype.read;
ReadableStreamDefaultReader.prototype.read = function () {
  const answered = traceFetch();
  const patience = later(answered, HORIZON);
  return readPiece.call(this).finally(() => {
    cancel(patience);
    answered();
  });
};

const [{ open: openRequest, send: sendRequest }, addresses] = [XMLHttpRequest.prototype, new WeakMap()];
XMLHttpRequest.prototype.open = function (...given) {
  addresses.set(this, given[1]);
  return openRequest.apply(this, given);
};
XMLHttpRequest.prototype.send = function (...given) {
  const answered = traceFetch(addresses.get(this), given[0]);
  this.addEventListener("readystatechange", () => this.readyState === this.DONE && answered(), true);
  try {
    return sendRequest.apply(this, given);
  } catch (error) {
    answered();
    throw error;
  }
};

const soonerOf = (milliseconds, start) =>
  new Promise((done) => {
    const timer = later(done, milliseconds);
    start(() => done(cancel(timer)));
  });

// A change of colour under the pointer moves nothing.
const isMoving = (animation) =>
  animation.playState === "running" &&
  (animation.startTime ?? Infinity) >= work.began &&
  animation.effect?.getComputedTiming().endTime <= HORIZON &&
  !/color|shadow|outline|background|fill|stroke/.test(animation.transitionProperty ?? "");

// False if a fetch is still under way at the end. Scroll listeners and observers need `frames` to be drawn first.
async function settle(frames, milliseconds) {
  const started = performance.now();
  for (let frame = 0; frame < frames; frame++) await soonerOf(100, nextFrame.bind(window));
  for (let left; (left = started + milliseconds - performance.now()) > 0; ) {
    // The lowest priority runs once the page's own queued tasks have.
    await soonerOf(100, (done) => scheduler.postTask(done, { priority: "background" }));
    const horizon = Math.max(started, work.lastFetch) + HORIZON;
    const moving = performance.now() < horizon ? document.getAnimations().filter(isMoving) : [];
    if ([...work.due.values()].some((due) => due <= horizon)) await soonerOf(left, (done) => (work.wake = done));
    else if (moving.length) await soonerOf(HORIZON, (done) => Promise.allSettled(moving.map((each) => each.finished)).then(done));
    else return true;
  }
  return false;
}

async function untilChange(milliseconds) {
  let observer;
  const everything = { subtree: true, childList: true, characterData: true, attributes: true };
  await soonerOf(milliseconds, (done) => (observer = new MutationObserver(done)).observe(document, everything));
  observer.disconnect();
}
