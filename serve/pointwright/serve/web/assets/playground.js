import { clearAnswers, showAnswers, showScreenshot } from "./answers.js";
import { readScreenshot } from "./screenshot.js";

const byId = (id) => document.getElementById(id);
let screenshot = null;
let latest = new AbortController();

// A new action ends the one before it, so an answer is never drawn on another screenshot.
async function act(action) {
  latest.abort();
  const { signal } = (latest = new AbortController());
  clearAnswers();
  byId("error").textContent = byId("status").textContent = "";
  try {
    await action(signal);
  } catch (error) {
    if (signal.aborted) return;
    byId("status").textContent = "";
    byId("error").textContent = error.message;
  }
}

async function call(path, options) {
  // Not relative to the document's own URL, which fetch refuses if it holds the key.
  const response = await fetch(new URL(path, location.origin + location.pathname), options).catch(() => {
    throw new Error("The server does not answer. Check that `pointwright serve` still runs.");
  });
  const body = await response.json().catch(() => null);
  if (!response.ok || !body) throw new Error(body?.error?.message ?? `The server answered ${response.status}.`);
  return body;
}

function take(file) {
  if (!file) return;
  act(async (signal) => {
    const read = await readScreenshot(file);
    signal.throwIfAborted();
    screenshot?.bitmap.close();
    screenshot = read;
    showScreenshot(read.bitmap);
    byId("instructions").focus();
  });
}

async function locate(signal) {
  const instructions = byId("instructions").value.split("\n").map((line) => line.trim()).filter(Boolean);
  if (!screenshot) throw new Error("There is no screenshot yet. Paste, drop or pick one.");
  if (!instructions.length) throw new Error("Type what to point at, such as “the Save button”.");
  byId("status").textContent = "Looking…";
  const started = performance.now();
  const body = JSON.stringify({ image: screenshot.dataUrl, instructions, zoom: JSON.parse(byId("zoom").value) });
  const reply = await call("v1/ground", { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
  signal.throwIfAborted();
  showAnswers(screenshot.bitmap, reply);
  const found = reply.results.filter((result) => result.found).length;
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  byId("status").textContent = `Found ${found} of ${instructions.length} in ${seconds} s.`;
}

byId("question").onsubmit = (event) => {
  event.preventDefault();
  act(locate);
};
byId("instructions").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("question").requestSubmit();
};
byId("pick").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  take(target.files[0]);
  target.value = ""; // So that the same file can be picked again.
};
for (const [type, holder] of [["paste", "clipboardData"], ["drop", "dataTransfer"]]) {
  document.addEventListener(type, (event) => {
    document.body.classList.remove("dragging");
    if (event[holder].files.length) event.preventDefault();
    take(event[holder].files[0]);
  });
}
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));

call("v1/models").then(
  ({ data: [{ id, pointwright }] }) => (byId("model").textContent = `${id} · ${pointwright.dialect}`),
  (error) => (byId("error").textContent = error.message),
);
