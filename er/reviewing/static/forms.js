// The dialogs that ask for some text first: to clear a row, to add an alias, and to close or reopen the period.
"use strict";

let submitForm = null;

// `submit` is given what was typed. If it fails, the dialog comes back with the text and the reason.
function openForm(name, values, submit) {
  const form = document.forms[name];
  form.reset();
  for (const [field, value] of Object.entries({ fault: "", ...values })) form.elements[field].value = value;
  form.closest("dialog").showModal();
  submitForm = async () => {
    form.closest("dialog").close();
    await submit(Object.fromEntries(new FormData(form))).catch((error) => {
      if (error instanceof Conflict) throw error;
      form.elements.fault.value = error.message;
      form.closest("dialog").showModal();
    });
  };
}

// For a change that the server answers with a sentence. It may alter any question, so the one on the screen is renewed.
async function change(path, body) {
  say("Working…");
  try {
    say(await (await post(path, body)).json());
  } catch (error) {
    say("");
    throw error;
  }
  await (view === "review" && subject() ? ask("/question", subject()) : showQuestion(""));
  await refresh();
}

const formActions = {
  async clear(button) {
    const { side, id, seen } = (view === "review" ? $(".question") : button).dataset;
    openForm("clear", { about: id }, ({ comment }) => {
      const verdict = { [`${side}_id`]: id, verdict: "no_partner", comment: comment.trim() || null };
      return save([verdict], `${id} is cleared`, JSON.parse(seen));
    });
  },
  async alias() {
    const record = view === "review" && [$(".question"), pointed()].find((each) => each?.dataset.role === "record");
    const values = { phrase: getSelection().toString().trim(), party: record?.dataset?.title ?? "" };
    openForm("alias", values, (typed) => change("/alias", typed));
  },
  unalias: ({ dataset: { phrase, party } }) => change("/alias", { phrase, party }),
  withdraw: ({ dataset: { number } }) => change("/withdraw", { number }),
  async close({ dataset: { name, revision } }) {
    openForm("close", { name }, (typed) => change("/close", { ...typed, revision }));
  },
  async reopen({ dataset: { name } }) {
    openForm("reopen", { about: name }, (typed) => change("/reopen", { ...typed, name }));
  },
};

document.addEventListener("submit", (event) => {
  event.preventDefault();
  exclusively(submitForm);
});
