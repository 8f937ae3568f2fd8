import { Search as SearchIcon } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";

import { Badge } from "../components/Badge";
import { WindowLink } from "../components/links";
import { formatNumber, formatPercent, known } from "../format";
import { gpuCounts, poolReadings } from "../pool/hardware";
import { isLive } from "../pool/store";
import { sessionCounts } from "../pool/work";
import { isPhone } from "./geometry";
import { about, partsOf } from "./kinds";
import { Launcher } from "./Launcher";
import { Notifications } from "./Notifications";
import { isSearching } from "./Search";
import { titleOf } from "./titles";
import { activeId, minimise, open, windows } from "./windows";

export function Taskbar() {
  return (
    <nav class="taskbar" aria-label="Taskbar">
      <button class="quiet start" popovertarget="launcher" aria-label="gpupool launcher">
        <img src="/static/panel/icon.svg" alt="" width={24} height={24} />
        <span class="roomy">gpupool</span>
      </button>
      <Launcher />
      <button class="search" aria-keyshortcuts="Control+K" onClick={() => (isSearching.value = true)}>
        <SearchIcon size={15} />
        <span class="unseen">Search</span>
        <span class="roomy" aria-hidden="true">
          Search
        </span>
        <kbd class="roomy" aria-hidden="true">
          Ctrl K
        </kbd>
      </button>
      <Tasks />
      {isLive.value && <PoolStatus />}
      <span role="status">
        <Badge tone={isLive.value ? "good" : "bad"} dot>
          {isLive.value ? "Live" : "Disconnected"}
        </Badge>
      </span>
      <Notifications />
    </nav>
  );
}

function Tasks() {
  const holder = useRef<HTMLDivElement>(null);
  useEffect(() => {
    holder.current?.querySelector('[aria-pressed="true"]')?.scrollIntoView({ inline: "nearest" });
  }, [activeId.value]);

  return (
    <div
      ref={holder}
      onWheel={({ currentTarget, deltaY }) => currentTarget.scrollBy(deltaY, 0)}
      class="tasks"
      role="group"
      aria-label="Open windows"
    >
      {windows.value.map(({ id, minimised }) => {
        const Icon = about(partsOf(id).kind).icon;
        const isActive = id === activeId.value;
        return (
          <button
            key={id}
            class={`quiet task ${minimised ? "minimised" : ""}`}
            title={titleOf(id)}
            aria-label={titleOf(id)}
            aria-pressed={isActive}
            onClick={() => (isActive && !isPhone.value ? minimise : open)(id)}
          >
            <Icon size={16} />
            <span class="roomy cut">{titleOf(id)}</span>
          </button>
        );
      })}
    </div>
  );
}

function PoolStatus() {
  const [gpus, work] = [gpuCounts.value, sessionCounts.value];
  return (
    <div class="pool-status" role="group" aria-label="Pool status">
      <WindowLink to="gpus">
        <strong>{formatNumber(gpus.free)}</strong> of {formatNumber(gpus.all)} free
      </WindowLink>
      <WindowLink to="map">
        <strong>{known(poolReadings.value.load, formatPercent)}</strong> load
      </WindowLink>
      <WindowLink to="sessions">
        <strong>{formatNumber(work.running)}</strong> running
      </WindowLink>
      <WindowLink to="queue">
        <strong>{formatNumber(work.queued)}</strong> queued
      </WindowLink>
    </div>
  );
}
