// The menu of all windows, with the user's own settings.

import { KeyRound, LayoutDashboard, LogOut } from "lucide-preact";

import { changeOwnPassword } from "../actions/people";
import { Badge } from "../components/Badge";
import { Choice } from "../components/Choice";
import { ask } from "../components/dialogs";
import { closeOnUse } from "../components/popovers";
import { csrfToken } from "../pool/api";
import { user } from "../pool/store";
import { about, launchable } from "./kinds";
import { resetLayout } from "./layout";
import { theme } from "./theme";
import { open } from "./windows";

export function Apps() {
  return (
    <div class="apps">
      {launchable().map((kind) => {
        const { icon: Icon, title, summary } = about(kind);
        return (
          <button key={kind} class="app" data-closes onClick={() => open(kind)}>
            <span class="app-icon">
              <Icon size={19} />
            </span>
            <strong>{title}</strong>
            <span class="muted">{summary}</span>
          </button>
        );
      })}
    </div>
  );
}

export function Launcher() {
  return (
    <div id="launcher" popover="auto" class="flyout launcher" role="group" aria-label="Launcher" onClick={closeOnUse}>
      <Apps />
      <div class="row">
        <Choice label="Theme" chosen={theme} options={{ system: "System", light: "Light", dark: "Dark" }} />
        <button class="quiet end" data-closes onClick={askToReset}>
          <LayoutDashboard size={15} /> Reset layout
        </button>
      </div>
      <form class="row" method="post" action="/sign-out">
        <strong class="cut">{user.value?.username}</strong>
        <Badge>{user.value?.role}</Badge>
        <input type="hidden" name="csrfmiddlewaretoken" />
        <button type="button" class="quiet end" data-closes onClick={changeOwnPassword}>
          <KeyRound size={15} /> Password
        </button>
        <button class="quiet" onClick={({ currentTarget }) => addCsrfToken(currentTarget.form)}>
          <LogOut size={15} /> Sign out
        </button>
      </form>
    </div>
  );
}

function addCsrfToken(form: HTMLFormElement | null): void {
  form?.querySelector("input")?.setAttribute("value", csrfToken());
}

function askToReset(): void {
  ask({
    title: "Reset the layout?",
    body: <p>Your windows close, and the first arrangement comes back.</p>,
    verb: "Reset",
    submit: resetLayout,
  });
}
