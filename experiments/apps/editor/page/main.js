// The header, the tools, the notice, and starting up.

import { showCameraView } from "./cameraview.js";
import { $, $$ } from "./dom.js";
import { describe, reveal, showFields } from "./fields.js";
import "./keyboard.js";
import { linkHint, showNetwork } from "./links.js";
import { draw, map, pen, plan, view } from "./map.js";
import { chooseTool, finishLine, removePoint } from "./pointer.js";
import { save } from "./saving.js";
import { act, changed, chosenLine, isIdle, isSettled, onChange, pause, request, send, store } from "./store.js";
import { showProgress, showWork } from "./work.js";

const POLL_MS = 700, BUSY_POLL_MS = 200, CHECK_MS = 500, LONGEST_CHECK_MS = 5000;

let checkTimer, versionToCheck, checkTook = 0;

const HINTS = {
  select: "Drag a camera to move it, and its handles to turn, widen and deepen it. Scroll to zoom.",
  camera: "Press where the camera goes, and drag to aim it.",
  wall: "Click each corner, then press Enter. Backspace takes a corner back. End on the first corner to make a building.",
  obstacle: "Drag out a rectangle, or click each corner and press Enter. Then give its height.",
  zone: "Drag out a rectangle, or click each corner and press Enter. Then name it.",
  line: "Click each point of a line to count people over, then press Enter and name it. Its arrow points forward.",
  route: "Click the zone where visitors enter, each that they go to, and where they leave. Then press Enter.",
  scale: "Click two points of the floor plan whose distance you know.",
};

function hint() {
  if (store.tool === "link") return linkHint();
  if (store.tool === "route" && store.draft.zones.length < 2) return "A route goes from zone to zone, so draw two zones or more first.";
  return store.tool === "select" && chosenLine() ? "Drag it, or its corners. Delete removes it." : HINTS[store.tool];
}

function status() {
  const { isPreset, isSaved, isChangedOnDisk, isValid } = store.state;
  if (store.isOffline) return "Not connected";
  if (!isValid) return "Cannot save: the layout has an error";
  if (!isSettled() || !isSaved) return "Unsaved changes";
  if (pen.points.length && store.tool !== "scale") return `Drawing ${store.tool === "obstacle" ? "an" : "a"} ${store.tool}`;
  return isChangedOnDisk ? "Changed on disk" : isPreset ? "Preset" : "Saved";
}

/** The most pressing message, and the label and action of its button, if it has one. */
function notice() {
  const { name, problems, isChangedOnDisk } = store.state, [first, ...more] = Object.entries(problems);
  if (store.isOffline) {
    const kept = isSettled() ? "" : "Your last edit did not reach it. ";
    return [`This page's camnet edit has stopped. ${kept}Start it again and open its new address, `
      + "where the unsaved edits that it received are restored."];
  }
  if (first) {
    const text = `${store.error || store.state.notice} ${describe(...first)}${more.length ? ` (and ${more.length} more)` : ""}`.trim();
    return first[0] ? [text, "Show it", () => reveal(first[0])] : [text];
  }
  if (store.error || store.state.notice) return [store.error || store.state.notice];
  return isChangedOnDisk ? [`${name} has changed on disk.`, "Load its changes", () => act("reload")] : [""];
}

function showFrame() {
  const { name, isPreset, canUndo, canRedo, isValid, hasEarlierEdits, overrides } = store.state;
  const [text, label = "", onclick = null] = notice();
  document.title = `${name} · camnet`;
  $("#name").textContent = name;
  $("#status").textContent = status();
  $("#overrides").textContent = overrides.length ? `Set for this editor only, and not saved: ${overrides.join(", ")}` : "";
  $("#save").textContent = isPreset ? "Save as…" : "Save";
  $("#save").disabled = !isValid;
  [$("#undo").disabled, $("#redo").disabled] = [!canUndo && !pen.points.length, !canRedo];
  for (const part of $$("aside, #map, #tools, #import, #split, #earlier")) part.inert = store.isOffline;
  for (const button of $$("[data-tool]")) button.setAttribute("aria-pressed", button.dataset.tool === store.tool);
  $("#hint").textContent = store.frames ? "" : hint();
  $("#earlier").hidden = !hasEarlierEdits;
  $("#notice").hidden = !text;
  $("#notice span").textContent = text;
  Object.assign($("#notice button"), { textContent: label, hidden: !label, onclick });
}

/**
 * Once editing has paused, the server looks for what would stop a run. Edits wait for that, so on
 * a large site, where it is slow, the pause must be longer.
 */
function checkSoon() {
  if (versionToCheck === store.state.version) return;
  versionToCheck = store.state.version;
  clearTimeout(checkTimer);
  checkTimer = setTimeout(async () => {
    const began = performance.now();
    await send("check", {}).catch(() => {}); // `request` has shown that the page is offline
    checkTook = performance.now() - began;
  }, Math.min(CHECK_MS + 2 * checkTook, LONGEST_CHECK_MS));
}

/** Keep up with other tabs, long work, the file on disk, and whether the server still runs. */
async function watch() {
  for (;;) {
    await pause(store.state.work ? BUSY_POLL_MS : POLL_MS);
    try {
      const news = await request("status");
      showProgress(news.progress);
      const isNews = ["version", "work", "isChangedOnDisk"].some((key) => news[key] !== store.state[key]);
      if (isNews && isIdle()) await send("state");
    } catch {
      // `request` has shown that the page is offline
    }
  }
}

function start() {
  const [place] = Object.keys(store.state.problems);
  if (place) reveal(place);
  watch();
}

const travel = (way) => () => {
  if (way === "undo" && pen.points.length) return removePoint();
  finishLine();
  act(way);
};

$("#save").onclick = save;
$("#undo").onclick = travel("undo");
$("#redo").onclick = travel("redo");
$("#restore").onclick = () => act("earlier", { restore: true });
$("#discard").onclick = () => act("earlier", { restore: false });
$("#fit").onclick = () => {
  view.isFitted = true;
  draw();
};
for (const button of $$("[data-tool]")) button.onclick = () => chooseTool(button.dataset.tool);
window.onbeforeunload = (event) => (isSettled() && (store.tool === "wall" || pen.points.length < 2) ? undefined : event.preventDefault());
plan.onload = () => changed();
new ResizeObserver(() => changed()).observe(map);
[showFrame, showFields, showNetwork, showWork, showCameraView, draw, checkSoon].forEach(onChange);
send("state").then(start, (error) => ($("#status").textContent = error.message));
