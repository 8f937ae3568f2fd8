// A window's frame.

import { useSignal, useSignalEffect } from "@preact/signals";
import { Link2, Maximize2, Minimize2, Minus, X } from "lucide-preact";
import { useErrorBoundary, useId, useMemo, useRef } from "preact/hooks";

import { Badge } from "../components/Badge";
import { IconButton } from "../components/buttons";
import { Copyable } from "../components/Copyable";
import { tell } from "../components/dialogs";
import { Notice } from "../components/Notice";
import { formatClock } from "../format";
import { isLive, now } from "../pool/store";
import { CONTENTS } from "../windows/contents";
import { addressOf } from "./address";
import { arrangeByKey, drag } from "./arranging";
import { type Box, type Edge, isPhone, styleOf } from "./geometry";
import { about, partsOf } from "./kinds";
import { titleOf } from "./titles";
import { activeId, boxOf, change, close, focusRequest, minimise, type OpenWindow, raise } from "./windows";

const EDGES: Edge[] = ["n", "s", "e", "w", "ne", "nw", "se", "sw"];

export function Window({ open }: { open: OpenWindow }) {
  const { id } = open;
  const { kind, subject } = partsOf(id);
  const { icon: Icon, title: kindTitle } = about(kind);
  const isActive = activeId.value === id;
  const draft = useSignal<Box | null>(null);
  const frame = useRef<HTMLDivElement>(null);
  const titleId = useId();
  // The same element each time, so that moving the frame does not draw its contents again.
  const contents = useMemo(() => <Contents id={id} />, [id]);

  useSignalEffect(() => {
    if (focusRequest.value.id === id) requestAnimationFrame(() => frame.current?.focus({ preventScroll: true }));
  });

  function toggleFull() {
    if (!isPhone.value) change(id, { snap: open.snap === "full" ? null : "full" });
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.target !== frame.current) return;
    if (event.key === "Escape" && !event.repeat) close(id);
    else arrangeByKey(event, open);
  }

  return (
    <div
      ref={frame}
      role="dialog"
      aria-labelledby={titleId}
      aria-describedby="window-keys"
      tabIndex={0}
      hidden={open.minimised || (isPhone.value && !isActive)}
      class={`window ${isActive ? "active" : ""} ${draft.value ? "in-hand" : ""}`}
      style={isPhone.value ? {} : { ...styleOf(draft.value ?? boxOf(open)), zIndex: open.level }}
      onPointerDownCapture={() => raise(id)}
      onFocusIn={() => raise(id)}
      onKeyDown={onKeyDown}
    >
      <div class="title-bar">
        <div class="handle" onPointerDown={(press) => drag(press, open, draft)} onDblClick={toggleFull}>
          <Icon size={15} />
          <h2 id={titleId}>
            {subject && <span class="muted">{kindTitle} </span>}
            {titleOf(id)}
          </h2>
          {!isLive.value && <Badge tone="bad">as of {formatClock(now.value)}</Badge>}
        </div>
        <IconButton icon={Link2} label="Share a link" onClick={() => share(id)} />
        {!isPhone.value && (
          <>
            <IconButton icon={Minus} label="Minimise" onClick={() => minimise(id)} />
            <IconButton
              icon={open.snap === "full" ? Minimize2 : Maximize2}
              label={open.snap === "full" ? "Restore" : "Maximise"}
              onClick={toggleFull}
            />
          </>
        )}
        <IconButton icon={X} label="Close" onClick={() => close(id)} />
      </div>
      <div class="contents">{contents}</div>
      {!isPhone.value &&
        EDGES.map((edge) => (
          <div key={edge} class={`edge ${edge}`} onPointerDown={(press) => drag(press, open, draft, edge)} />
        ))}
    </div>
  );
}

/** A fault in one window leaves the others working. */
function Contents({ id }: { id: string }) {
  const [fault] = useErrorBoundary(reportError) as [unknown, unknown];
  const { kind, subject } = partsOf(id);
  const Inside = CONTENTS[kind];
  return fault ? <Notice>This window has failed. Close it, and open it again.</Notice> : <Inside subject={subject} />;
}

function share(id: string): void {
  tell(
    `A link to ${titleOf(id)}`,
    <>
      <p>Whoever opens it signs in, and sees what their own role allows.</p>
      <Copyable text={location.origin + addressOf(id)} what="the link" />
    </>,
  );
}
