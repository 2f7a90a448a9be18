// What the keys do. Those without Ctrl work wherever the user is not typing.

import { $ } from "./dom.js";
import {
  addCamera, bearing, clamp, moveChosen, removeChosen, reshapeChosen, roundLength, span, tidy,
} from "./edits.js";
import { pickEnd } from "./links.js";
import { pen } from "./map.js";
import { chooseTool, discardLine, finishLine, removePoint, usesPen } from "./pointer.js";
import { changed, chosenCamera, newGesture, store } from "./store.js";

let gesture; // a key that is held down is one gesture

function chooseNext(offset) {
  const { cameras } = store.draft, index = cameras.indexOf(chosenCamera());
  const next = cameras.at(index < 0 ? Math.min(offset, 0) : (index + offset) % cameras.length);
  pen.tip = null;
  changed({ chosen: next ? { camera: next.id } : null });
}

function actions(times) {
  const stride = roundLength(span() / 200) * times;
  const isLinking = store.tool === "link" && chosenCamera() && !document.activeElement.matches("button, summary");
  const turn = (by) => reshapeChosen((keys) => ({ heading: bearing(keys.heading + by) }), gesture);
  const widen = (by) => reshapeChosen((keys) => ({ angle: clamp(keys.angle + by, 1, keys.widest) }), gesture);
  const deepen = (by) => reshapeChosen((keys) => ({ depth: tidy(Math.max(keys.depth + by, 0.01)) }), gesture);
  return {
    arrowleft: () => moveChosen(-stride, 0, gesture),
    arrowright: () => moveChosen(stride, 0, gesture),
    arrowup: () => moveChosen(0, stride, gesture),
    arrowdown: () => moveChosen(0, -stride, gesture),
    q: () => turn(times),
    e: () => turn(-times),
    "[": () => widen(-1),
    "]": () => widen(1),
    "-": () => deepen(-roundLength(span() / 40)),
    "+": () => deepen(roundLength(span() / 40)),
    "=": () => deepen(roundLength(span() / 40)),
    ",": () => chooseNext(-1),
    ".": () => chooseNext(1),
    n: () => addCamera(),
    delete: pen.points.length ? removePoint : removeChosen,
    backspace: usesPen() ? removePoint : removeChosen,
    v: () => chooseTool("select"),
    c: () => chooseTool("camera"),
    w: () => chooseTool("wall"),
    o: () => chooseTool("obstacle"),
    z: () => chooseTool("zone"),
    x: () => chooseTool("line"),
    r: () => chooseTool("route"),
    l: () => chooseTool("link", chosenCamera()?.id),
    f: () => $("#fit").click(),
    ...(pen.points.length ? { enter: finishLine } : {}),
    ...(isLinking ? { enter: () => pickEnd(store.chosen.camera) } : {}),
    escape: () => {
      if (pen.points.length) return discardLine();
      chooseTool("select");
      changed({ chosen: null });
    },
  };
}

document.addEventListener("keydown", (event) => {
  if (!store.state || $("dialog[open]")) return;
  const key = event.key.toLowerCase(), isTyping = event.target.matches("input, textarea, select");
  let action = isTyping ? null : actions(event.shiftKey ? 10 : 1)[key];
  if ((event.ctrlKey || event.metaKey) && !event.altKey) {
    const button = { s: "#save", z: event.shiftKey ? "#redo" : "#undo", y: "#redo" }[key];
    action = button && $(button).onclick;
  } else if (store.isOffline) {
    return;
  }
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) gesture = newGesture();
  action();
});
