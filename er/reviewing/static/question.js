// The question on the screen: its candidates, which of them are ticked, and the verdicts that follow.
//
// A tick that the page has set is loose: it gives way to another choice. One set by hand, or by an earlier verdict, stays.
"use strict";

const MOST_NAMED = 5;

const cards = () => $$(".candidate");
const box = (card) => card.querySelector("input");
const isProposed = (card) => "proposed" in card.dataset;
const isConfirmed = (card) => "confirmed" in card.dataset;
const ticked = () => cards().filter((card) => box(card).checked);
const pointed = () => $(".candidate[aria-current]");
const subject = () => $(".question") && { role: $(".question").dataset.role, id: $(".question").dataset.id };

let loose = [];
// Until a box is ticked by hand, a single loose tick follows the arrow keys.
let tickFollows = true;

function showQuestion(html) {
  $("#question").innerHTML = html;
  loose = ticked().filter((card) => !isConfirmed(card));
  tickFollows = Boolean(subject()) && loose.length <= 1;
  // Only a pair that was opened from the list of verdicts stands before the suggestion.
  if (cards()[0] !== cards().find(isProposed)) moveLooseTick();
  if (cards().length) point(cards()[0], false);
  else showTicks();
  $("#question").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function moveLooseTick(card) {
  for (const other of loose) box(other).checked = false;
  loose = card ? [card] : [];
  for (const other of loose) box(other).checked = true;
}

function point(card, withTick = tickFollows) {
  pointed()?.removeAttribute("aria-current");
  card.setAttribute("aria-current", "true");
  if (withTick && !box(card).checked) moveLooseTick(card);
  $("#subject")?.replaceChildren(card.querySelector("template").content.cloneNode(true));
  showWeights();
  showTicks();
}

// On a narrow screen the chart would push the candidates out of sight.
let wantsWeights = !matchMedia("(max-width: 760px)").matches;

function showWeights() {
  const [panel, chart] = [$("#evidence"), pointed()?.querySelector("template.weights")];
  if (!panel) return;
  panel.hidden = !chart;
  $("#weights").replaceChildren(chart?.content.cloneNode(true) ?? "");
  $("#weights").hidden = !wantsWeights;
  panel.querySelector("button").ariaExpanded = wantsWeights;
  panel.querySelector("button span").textContent = wantsWeights ? "Hide" : "Show";
}

function move(step) {
  const card = cards()[cards().indexOf(pointed()) + step];
  if (card) focusOn(card);
}

function focusOn(card) {
  point(card);
  box(card).focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

// Ticking a row from outside the suggestion replaces the suggestion. Any other change by hand keeps the rest of it.
function tick(card, isTicked) {
  if (isTicked && ![card, ...loose].every((each) => box(each).defaultChecked)) moveLooseTick();
  box(card).checked = isTicked;
  [loose, tickFollows] = [[], false];
  point(card);
}

// Space first fixes a tick that was following, as that is how a split payment begins.
const toggle = (card) => tick(card, (tickFollows && loose.includes(card)) || !box(card).checked);

function tickGroup() {
  moveLooseTick();
  for (const card of cards().filter(isProposed)) box(card).checked = true;
  [loose, tickFollows] = [[], false];
  showTicks();
}

// The suggested rows that Accept would reject. Of a list of alike pairs, it leaves the unticked ones alone.
const passedOver = () => (subject() ? cards().filter((card) => isProposed(card) && !box(card).checked) : []);

// What Reject and Unsure are about. A confirmed row is among them only if no other is meant.
function doubted() {
  const open = ticked().filter((card) => !isConfirmed(card));
  if (open.length || !subject() || !pointed()) return open;
  return box(pointed()).checked ? ticked() : [pointed()];
}

function named(some) {
  const more = some.length > MOST_NAMED ? ` and ${some.length - MOST_NAMED} more` : "";
  return some.slice(0, MOST_NAMED).map((card) => card.dataset.id).join(", ") + more;
}

function sentence(verdict, chosen, rejected = []) {
  const [phrase, state] = {
    match: ["matches", "accepted"],
    no_match: ["does not match", "rejected"],
    unsure: ["may match", "marked unsure"],
  }[verdict];
  if (!subject()) return `${chosen.length} ${chosen.length > 1 ? "pairs" : "pair"} ${state}`;
  return `${$(".question").dataset.names} ${phrase} ${named(chosen)}${rejected.length ? `, not ${named(rejected)}` : ""}`;
}

const ticks = () => ({ ...subject(), ticked: ticked().map((card) => card.dataset.id) });

// The footer says what Accept would save, as a ticked row may be off the screen.
function showTicks() {
  const chosen = ticked();
  const targets = { accept: chosen, reject: doubted(), unsure: doubted(), none: subject() ? $$("#candidates li") : [] };
  for (const [action, some] of Object.entries(targets)) $(`[data-action=${action}]`).disabled = !some.length;
  $("[data-action=flip]").disabled = !(subject() && pointed());
  $("footer [data-action=clear]").disabled = !subject();
  $("#plan").textContent = chosen.length ? `Accept saves: ${sentence("match", chosen, passedOver())}.` : "";
  showSums().catch(warn);
}

async function showSums() {
  $("#sum").textContent = "";
  const html = await latest("sums", subject() && ticked().length ? post("/sums", ticks()) : new Response());
  if (html !== null) $("#sum").innerHTML = html;
}

// Rows that were found and ticked by hand stay, so that the parts of a payment can come from several searches.
async function searchPartners(start = 0) {
  const [question, query] = [$(".question"), $("#search").value];
  const html = await latest("partners", request("/partners", { ...subject(), query, start }));
  if (html === null || !question.isConnected) return [];
  $("#candidates").append(...ticked().filter((card) => card.closest("#found") && !loose.includes(card)));
  $("#found").innerHTML = query.trim() ? html : "";
  const listed = new Map($$("#candidates .candidate").map((card) => [card.dataset.id, card]));
  const found = $$("#found .candidate").map((card) => {
    if (listed.has(card.dataset.id)) card.remove();
    return listed.get(card.dataset.id) ?? card;
  });
  if (found.some((card) => listed.has(card.dataset.id))) $("#found > p").append(" Rows listed above are not repeated.");
  showTicks();
  return found;
}

// `sources` are cards or buttons that name the pairs which they stand for.
function verdictsOn(sources, verdict) {
  return sources.flatMap((source) => JSON.parse(source.dataset.pairs)).map((pair) => ({ ...pair, verdict }));
}

const seen = () => $$("#question [data-seen]").flatMap((each) => JSON.parse(each.dataset.seen));
