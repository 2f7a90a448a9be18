// The header, the tools, saving, and starting up.

import { $, $$, ask } from "./dom.js";
import { showFields } from "./fields.js";
import "./keyboard.js";
import { draw, map, plan, view } from "./map.js";
import { chooseTool } from "./pointer.js";
import { act, changed, isSettled, onChange, report, send, store } from "./store.js";
import { showWork } from "./work.js";

const HINTS = {
  select: "Drag a camera to move it, and its handles to turn, widen and deepen it. Scroll to zoom.",
  camera: "Press where the camera goes, and drag to aim it.",
  wall: "Click each corner, then press Enter. End on the first corner to make a building.",
  scale: "Click two points of the floor plan whose distance you know.",
};

function showFrame() {
  const { name, isPreset, isSaved, canUndo, canRedo, problems, notice } = store.state;
  const isInvalid = Object.keys(problems).length > 0;
  document.title = `${name} · camnet`;
  $("#name").textContent = name;
  $("#status").textContent = isInvalid ? "Mend what is marked in red"
    : !isSettled() || !isSaved ? "Unsaved changes" : isPreset ? "Preset" : "Saved";
  $("#save").textContent = isPreset ? "Save as…" : "Save";
  [$("#undo").disabled, $("#redo").disabled, $("#save").disabled] = [!canUndo, !canRedo, isInvalid];
  for (const button of $$("[data-tool]")) button.setAttribute("aria-pressed", button.dataset.tool === store.tool);
  $("#hint").textContent = store.frames ? "" : HINTS[store.tool];
  $("#notice").textContent = store.error || problems[""] || notice;
  $("#notice").hidden = !$("#notice").textContent;
}

async function saveAs() {
  const text = "A preset stays as it is. The new file goes in the folder where camnet edit was started.";
  const question = { title: "Save as a new file", text, yes: "Save", answer: `my-${store.state.name}.toml` };
  while ((question.answer = await ask(question)) !== null) {
    try {
      return await send("save", { name: question.answer });
    } catch (error) {
      question.problem = error.message;
    }
  }
}

async function save() {
  try {
    await send("save", {});
  } catch (error) {
    if (error.status !== 409) return report(error);
    const text = "Saving replaces its cameras, walls and bounds with yours, and keeps its other changes.";
    if (await ask({ title: `${store.state.name} has changed on disk`, text, yes: "Save anyway" })) {
      await act("save", { anyway: true });
    }
  }
}

/** After a reload, an invalid edit is shown where it was left. */
function chooseProblem() {
  const [kind, number] = Object.keys(store.state.problems)[0]?.split(".") ?? [];
  if (kind === "camera" || kind === "wall") changed({ chosen: { [kind]: Number(number) } });
}

const travel = (way) => () => {
  store.frames = null;
  act(way);
};

$("#save").onclick = () => (store.state.isPreset ? saveAs() : save());
$("#undo").onclick = travel("undo");
$("#redo").onclick = travel("redo");
$("#fit").onclick = () => {
  view.isFitted = true;
  draw();
};
for (const button of $$("[data-tool]")) button.onclick = () => chooseTool(button.dataset.tool);
window.onbeforeunload = (event) => (isSettled() ? undefined : event.preventDefault());
plan.onload = () => changed();
new ResizeObserver(() => changed()).observe(map);
[showFrame, showFields, showWork, draw].forEach(onChange);
send("state").then(chooseProblem, (error) => ($("#status").textContent = error.message));
