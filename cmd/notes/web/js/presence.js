// Who has this notebook open.

import { on } from "./stream.js";
import { avatar, element, h } from "./ui/dom.js";

const SHOWN = 4;

export function startPresence() {
  on("users_update", (/** @type {{users: string[]}} */ { users }) => {
    const people = users
      .slice(0, SHOWN)
      .map((name) => h("li", { title: name }, avatar(name), h("span", { class: "unseen" }, name)));
    const rest = users.slice(SHOWN);
    if (rest.length)
      people.push(h("li", { title: rest.join(", ") }, h("span", { class: "avatar" }, `+${rest.length}`)));
    element("presence", HTMLElement).replaceChildren(...people);
  });
}
