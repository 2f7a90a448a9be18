// The right panel: the figures, long work and its results, and the replay's player.

import { $, $$, html, setChildren } from "./dom.js";
import { numberOr } from "./numbers.js";
import { act, changed, edit, isSettled, report, request, store } from "./store.js";

const FRAME_MS = 90, FINDER = "mixture", USUAL_HEIGHTS = [2.5, 3.5];

let replaysSeen, trackerSeen, wasWorking, player = null;

export function showWork() {
  const { picture, isValid, work, results, replays, canReplay, trackers } = store.state;
  $("#figures").classList.toggle("stale", !isValid);
  $("#coverage").textContent = picture.shares[0].text;
  $("#coverage").dataset.value = picture.shares[0].value;
  picture.shares.forEach(({ value, text }, index) => {
    $$(".shares i")[index].style.width = `${100 * value}%`;
    $$(".shares b")[index].textContent = text;
  });
  $("#blind").textContent = picture.blind;
  $("#idle").textContent = picture.idle.length ? `Sees none of the area: ${picture.idle.join(", ")}` : "";
  if (trackers[0] !== trackerSeen) $("#tracker").replaceChildren(...trackers.map((name) => html("option", {}, name)));
  trackerSeen = trackers[0];
  $("#births").checked = hasBirths();
  showChoices();

  for (const button of $$("[data-work]")) button.disabled = !isValid || Boolean(work);
  $("#working").hidden = !work;
  $("#work").textContent = work;
  $("#results").hidden = !results;
  if (results) showResults(results);
  if (wasWorking && !work && results && !results.isStale) $("#results").scrollIntoView({ block: "nearest" });
  wasWorking = ["Running", "Optimising"].includes(work);
  if (!canReplay) store.frames = null;
  else if (replays > (replaysSeen ?? replays)) request("frames").then(startReplay, report);
  replaysSeen = replays;
  showPlayer();
}

export function showProgress(share) {
  if (share) $("#progress").value = share;
  else $("#progress").removeAttribute("value");
}

const hasBirths = () => (store.state.overrides.includes("tracker.births") ? store.state.births : store.draft.births);
const free = () => $$("#free input:checked:enabled").map(({ value }) => value);

function showChoices() {
  $('#free [value="model"]').disabled = !store.state.models.length;
  $("#heights").hidden = !store.draft.heights || !(free().includes("height") || "heights" in store.state.problems);
  $("#goal").disabled = $("#objective").value.endsWith("error");
}

function showLosses(losses) {
  $("#losses").hidden = !losses;
  if (!losses) return;
  const items = losses.causes.map(({ cause, label, count }) =>
    html("li", {}, html("i", { class: cause }, "✕"), label, html("b", {}, String(count))));
  setChildren($("#losses ul"), ...(items.length ? items : [html("li", {}, "None was lost.")]));
}

function showZones(zones = []) {
  const row = (...cells) => html("tr", {}, ...cells);
  $("#zone-results").hidden = !zones.length;
  setChildren($("#zone-results"),
    row(...["Zone", "Requires", "Met in"].map((label) => html("th", {}, label))),
    ...zones.map(([name, needs, share]) =>
      row(html("th", {}, name), html("td", {}, needs), html("td", { class: share === "100.0%" ? "" : "unmet" }, share))));
}

function showResults({ columns, note, losses, zones, verdict = "", isMissed = false, ...results }) {
  showLosses(losses);
  showZones(zones);
  const isStale = results.isStale || !isSettled();
  const cell = (text = "n/a") => {
    const [value, interval = ""] = text.split(/ (?=\[)/);
    return html("td", {}, html("b", {}, value), html("small", {}, interval));
  };
  const each = Object.values(columns);
  setChildren($("#results table"),
    html("tr", {}, ...["", ...Object.keys(columns)].map((label) => html("th", {}, label))),
    ...Object.keys(each.at(-1)).map((label) =>
      html("tr", {}, html("th", {}, label), ...each.map((column) => cell(column[label])))));
  $("#verdict").textContent = verdict;
  $("#verdict").classList.toggle("unmet", isMissed);
  for (const part of $$("#results table, #verdict")) part.classList.toggle("stale", isStale);
  $("#results .note").textContent = isStale ? "The layout has changed since. Run a batch to compare." : note;
}

function startReplay(frames) {
  if (!isSettled()) return;
  changed({ frames, frame: 0 });
  play(true);
}

function play(on) {
  clearInterval(player);
  const step = () => (store.frame + 1 < store.frames?.times.length ? changed({ frame: store.frame + 1 }) : play(false));
  player = on ? setInterval(step, FRAME_MS) : null;
  showPlayer();
}

function showPlayer() {
  const { frames, frame } = store;
  $("#player").hidden = !frames;
  if (!frames) return;
  Object.assign($("#time"), { max: frames.times.length - 1, value: frame });
  $("#clock").textContent = `${frames.times[frame]} s`;
  $("#caption").textContent = `Thick: true paths. Thin: tracks, with 95% ellipses (${frames.caption}).`;
  $("#play").textContent = player ? "Pause" : "Play";
}

const begin = (work, choices = {}) => act(work, { tracker: $("#tracker").value, ...choices });
$("#batch").onclick = () => begin("batch");
$("#replay").onclick = () => begin("replay");
$("#optimize").onclick = () => {
  const typed = $("#goal").disabled ? "" : $("#goal").value.replace("%", "").trim(), goal = numberOr(typed);
  if (!free().length) return report(new Error("Tick something for Optimise to change."));
  if (typed && !(Number.isFinite(goal) && goal > 0 && goal <= 100)) {
    return report(new Error("The goal is a percentage above 0 and up to 100, such as 90. Leave it blank for none."));
  }
  if ($("#objective").value === "identity" && !hasBirths()) setBirths(true);
  if (free().includes("height")) giveHeights();
  begin("optimize", { free: free().join(), objective: $("#objective").value, goal: typed ? goal / 100 : null, effort: Number($("#effort").value) });
};

/** Not every tracker can find people, so this may choose another. */
function setBirths(births) {
  const { finders, trackers } = store.state, chosen = $("#tracker").value;
  const kind = finders.includes(chosen) ? chosen : FINDER;
  if (births) $("#tracker").value = kind;
  edit((draft) => Object.assign(draft, { births }, births && !finders.includes(trackers[0]) ? { tracker: kind } : {}));
}

const giveHeights = () => store.draft.heights || edit((draft) => (draft.heights = [...USUAL_HEIGHTS]));

$("#births").onchange = ({ target }) => setBirths(target.checked);
$("#free").onchange = ({ target }) => {
  const rival = { lens: "model", model: "lens" }[target.value]; // a model decides the lens
  if (rival && target.checked) $(`#free [value="${rival}"]`).checked = false;
  if (free().includes("height")) giveHeights();
  changed();
};
$("#objective").onchange = $("#show-losses").onchange = () => changed();
$("#cancel").onclick = () => act("cancel");
$("#close-replay").onclick = () => changed({ frames: null });
$("#play").onclick = () => {
  if (!player && store.frame === store.frames.times.length - 1) store.frame = 0;
  play(!player);
};
$("#time").oninput = ({ target }) => {
  changed({ frame: target.valueAsNumber });
  play(false);
};
