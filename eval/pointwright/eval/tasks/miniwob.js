// Begins an episode on a MiniWoB++ page, takes away what is meant for people, and returns the goal.

async ({ seed, milliseconds }) => {
  const until = async (holds) => {
    while (!holds()) await new Promise((done) => setTimeout(done, 10));
  };
  await until(() => document.readyState === "complete" && core.cover_div);
  const hiding = document.head.appendChild(document.createElement("style"));
  hiding.textContent = "#reward-display, #click-canvas, #sync-task-cover { display: none !important }";
  document.body.removeEventListener("click", core.canvasDrawClick);

  Math.seedrandom(seed);
  core.EPISODE_MAX_TIME = milliseconds;
  core.startEpisodeReal();
  core.clearTimer(); // Only the countdown that is shown.
  await until(() => WOB_TASK_READY);

  // Two tasks draw a part of their goal, which is put into words.
  const query = document.getElementById("query");
  const hex = (colour) => colour.match(/\d+/g).map((level) => Number(level).toString(16).padStart(2, "0")).join("");
  if (location.pathname.endsWith("/click-menu-2.html")) {
    for (const icon of query.querySelectorAll(".ui-icon")) icon.replaceWith(`"${icon.classList[1]}"`);
  } else if (location.pathname.endsWith("/use-colorwheel-2.html")) {
    for (const swatch of query.querySelectorAll(".cc")) swatch.replaceWith(`#${hex(swatch.style.backgroundColor)}`);
  }
  const goal = core.getUtterance();
  query.replaceChildren();

  // A reloaded page lacks this, so an episode begun there counts for nothing.
  window[Symbol.for("episode")] = () => ({ done: WOB_DONE_GLOBAL, reward: WOB_RAW_REWARD_GLOBAL, reason: WOB_REWARD_REASON });
  await Promise.allSettled([...document.images].map((image) => image.decode()));
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  return goal.utterance ?? goal;
}
