// Views, buttons and keys.
"use strict";

const POLL_MS = 2000;
const TYPING_MS = 150;
const GLANCE_MS = 400;
const MOST_UNDOS = 100;

const undos = JSON.parse(sessionStorage.getItem(token) ?? "[]");
const starts = {}; // for each view, where its lists begin
const shownViews = {};
let view = "review";
let shownHtml = "";
let busy = false;
let glance = null;
let lastState = "";

function keepUndos() {
  undos.splice(0, undos.length - MOST_UNDOS);
  $("[data-action=undo]").disabled = !undos.length;
  try {
    sessionStorage.setItem(token, JSON.stringify(undos));
  } catch {
    sessionStorage.removeItem(token); // Too large to keep: undo then lasts until the page is reloaded.
  }
}

function showBusy() {
  $("#question").ariaBusy = busy || glance !== null;
}

// No answer counts until the question has been on the screen long enough to be seen.
function startGlance() {
  clearTimeout(glance);
  glance = setTimeout(() => {
    glance = null;
    showBusy();
  }, GLANCE_MS);
  showBusy();
}

function present(html) {
  showQuestion((shownHtml = html));
  startGlance();
}

async function ask(path = "/next", query = {}) {
  present(await (await request(path, query)).text());
}

function say(text) {
  $("#said").textContent = text;
}

async function save(verdicts, text, numbers = seen()) {
  // What an undo or a conflict goes back to. An answer from a list has neither.
  const { about, html } = view === "review" ? { about: subject(), html: shownHtml } : {};
  say(`Not saved yet: ${text}.`);
  try {
    const { batch } = await (await post("/verdicts", { verdicts, seen: numbers })).json();
    undos.push({ batch, text, about, html });
    keepUndos();
    say(`${batch ? "Saved" : "Already saved"}: ${text}.`);
  } catch (error) {
    return showConflict(error, about);
  }
  await goOn();
}

// If the next question cannot be had, the answered one must not stay.
async function goOn() {
  try {
    if (view === "review") return await ask();
  } catch (error) {
    warn(error);
  }
  showQuestion("");
  if (view !== "review") await refresh();
}

const judge = (verdict, chosen) => save(verdictsOn(chosen, verdict), sentence(verdict, chosen));

// `more` are verdicts on the other pairs that the ticked rows stand in.
function accept(more = []) {
  const verdicts = [...verdictsOn(ticked(), "match"), ...verdictsOn(passedOver(), "no_match"), ...more];
  return save(verdicts, sentence("match", ticked(), passedOver()));
}

async function acceptOrAsk() {
  const isTaken = subject() && ticked().some((card) => "taken" in card.dataset && !isConfirmed(card));
  const choice = isTaken && (await (await post("/choice", ticks())).text());
  if (!choice) return accept();
  $("#choice").innerHTML = choice;
  $("#choice").showModal();
}

async function undo() {
  const { batch, text, about, html } = undos.at(-1);
  try {
    if (!batch) throw new Conflict(`Nothing to undo: “${text}” had been saved already, so your answer added nothing.`);
    const { replaced } = await (await post("/undo", { batch })).json();
    if (replaced) throw new Conflict(`Undone in part: ${text}. A verdict given since then still holds.`);
    say(`Undone: ${text}.`);
    if (html) present(html);
    await (html ? show("review") : goOn());
  } catch (error) {
    await showConflict(error, about);
  }
  undos.pop();
  keepUndos();
}

async function showConflict(error, about) {
  if (!(error instanceof Conflict)) throw error;
  warn(error);
  say(about ? "This is the row as it stands now. Answer to change it, or go back to the queue." : "");
  await (about ? actions.open({ dataset: about }) : goOn());
}

async function show(name) {
  view = name;
  for (const button of $$("nav button")) {
    $(`#${button.dataset.view}`).hidden = button.dataset.view !== name;
    button.ariaCurrent = button.dataset.view === name ? "page" : null;
  }
  $("#answers").hidden = name !== "review";
  if (name === "review") $("#question").focus({ preventScroll: true });
  await refresh();
}

// A question is never replaced unasked, as a key may be on its way.
async function refresh() {
  if (view === "review") return $(".question, .alike") || ask();
  const filters = Object.fromEntries($$(`#${view} .filters [name]`).map((field) => [field.name, field.value]));
  const [name, content] = [view, $(`#${view} .content`)];
  content.ariaBusy = true;
  const html = await latest(name, request(`/${name}`, { ...filters, ...starts[name] }));
  if (html === null) return;
  // Drawing the same again would swallow a click, and lose the focus.
  if (html !== shownViews[name]) content.innerHTML = shownViews[name] = html;
  content.ariaBusy = false;
}

const answers = {
  accept: acceptOrAsk,
  reject: () => judge("no_match", doubted()),
  none: () => judge("no_match", $$("#candidates .candidate")),
  unsure: () => judge("unsure", doubted()),
};

// Each is given the button that was pressed.
const actions = {
  ...answers,
  ...formActions,
  undo,
  move: (button) => accept(verdictsOn([button], "no_match")),
  split: (button) => accept(verdictsOn([button], "match")),
  cancel: async () => {},
  regroup: async () => tickGroup(),
  more: ({ dataset }) => searchPartners(dataset.start),
  queue: () => ask(),
  alike: () => ask("/alike", subject()),
  flip: () => actions.open(pointed()),
  async open({ dataset: { role, id, first } }) {
    await ask("/question", { role, id, ...(first && { first }) });
    await show("review");
  },
  retrain: () => post("/retrain"),
};

async function download(button) {
  const { file, name = file } = button.dataset;
  button.disabled = true;
  say("Matching with every verdict…");
  try {
    const href = URL.createObjectURL(await (await request(`/${file}`)).blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    say(`Downloaded ${name}.`);
  } finally {
    button.disabled = false;
  }
}

// These only read, so they neither wait for an answer that is on its way nor hold one up.
const errands = {
  download,
  async weights() {
    wantsWeights = !wantsWeights;
    showWeights();
  },
  show: ({ dataset }) => show(dataset.view),
  async turn({ dataset: { name, start } }) {
    starts[view] = { ...starts[view], [name]: start };
    await refresh();
    scrollTo(0, 0);
  },
};

// Keys pressed while a verdict is on its way are dropped: they were not meant for a question not yet seen.
async function exclusively(work) {
  if (busy) return;
  busy = true;
  showBusy();
  warn(null);
  await work().catch(warn);
  busy = false;
  showBusy();
  poll();
}

function showState(state) {
  const count = (number) => number.toLocaleString("en");
  const parts = [
    state.closed && `${state.closed} closed`,
    state.training && "training…",
    state.updating && "matching again…",
    `${count(state.doubtful)} to review${state.unsure ? ` (${count(state.unsure)} unsure)` : ""}`,
    `${count(state.verdicts)} saved`,
    state.trained && `model ${state.model}`,
  ];
  $("#state").textContent = parts.filter(Boolean).join(" · ");
  $("[data-action=retrain]").disabled = state.training;
  if ($("#training").textContent !== state.training_status) $("#training").textContent = state.training_status;
}

async function poll() {
  try {
    const state = await (await request("/state")).json();
    showState(state);
    if (state.trouble) throw new Outage(state.trouble);
    if (alarm instanceof Outage) {
      warn(null);
      lastState = "";
    }
    if (busy || JSON.stringify(state) === lastState) return;
    lastState = JSON.stringify(state);
    await refresh();
  } catch (error) {
    warn(error);
  }
}

document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("button[data-action]");
  const card = target.closest(".candidate");
  if (button?.dataset.action in errands) {
    errands[button.dataset.action](button).catch(warn);
  } else if (button?.dataset.action in answers && glance !== null) {
    startGlance(); // Starting again keeps a stream of presses from ever getting through.
  } else if (button && detail < 2) {
    // The second click of a double click would act on whatever the first one has brought up.
    button.closest("dialog")?.close();
    exclusively(() => actions[button.dataset.action](button));
  } else if (card && target === box(card)) {
    tick(card, target.checked);
  } else if (card && !target.closest("label") && detail < 2) {
    point(card);
  }
});

let typing;
document.addEventListener("input", ({ target }) => {
  const update = target.id === "search" ? searchPartners : target.closest(".filters") && refresh;
  if (!update) return;
  starts[view] = {};
  clearTimeout(typing);
  typing = setTimeout(() => target.isConnected && update().catch(warn), TYPING_MS);
});

async function enterResults() {
  clearTimeout(typing);
  const [first] = $("#search").value.trim() ? await searchPartners() : [];
  if (first) focusOn(first);
}

function keyAction({ key, target, repeat }) {
  if (target.id === "search") {
    const enter = () => exclusively(enterResults);
    return { Enter: enter, ArrowDown: enter, Escape: () => $("#question").focus() }[key];
  }
  const button = $$("button[data-key]").find((each) => each.dataset.key === key.toLowerCase());
  if (button) return () => repeat || button.click();
  if (key === " ") return pointed() && target.tagName !== "BUTTON" && (() => toggle(pointed()));
  return {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    "/": () => $("#search")?.select() ?? $("#search")?.focus(),
    Escape: () => exclusively(ask),
  }[key];
}

document.addEventListener("keydown", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.isComposing);
  const action = isPlain && view === "review" && !$("dialog[open]") && keyAction(event);
  if (!action) return;
  event.preventDefault();
  if (!busy) action();
});

keepUndos();
exclusively(ask);
(async function watch() {
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  await poll();
  watch();
})();
