// Requests to the server that served this page. It escapes every piece of HTML that it sends.
"use strict";

const token = new URLSearchParams(location.search).get("token");
const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];

// Another tab or program has changed the verdicts on the rows in question.
class Conflict extends Error {}
// A fault whose alarm ends when the server is well again.
class Outage extends Error {}

async function request(path, query = {}, options = {}) {
  const response = await fetch(`${path}?${new URLSearchParams({ ...query, token })}`, options).catch(() => {
    throw new Outage("er review is not answering. Verdicts shown as saved are safe. If it has stopped, start it again.");
  });
  if (!response.ok) throw new (response.status === 409 ? Conflict : Error)(await response.text());
  return response;
}

function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return request(path, {}, { method: "POST", headers, body: JSON.stringify(body) });
}

const latestRequests = new Map();

// The answer's text, or null where a later request on the same topic has overtaken it.
async function latest(topic, asked) {
  latestRequests.set(topic, asked);
  const html = await (await asked).text();
  return latestRequests.get(topic) === asked ? html : null;
}

let alarm = null;

function warn(error) {
  alarm = error;
  $("#alert").textContent = error?.message ?? "";
}
