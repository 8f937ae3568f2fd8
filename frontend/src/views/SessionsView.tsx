import { Badge } from "../components/Badge";
import { Section } from "../components/Section";
import { formatCommand } from "../format";
import { sessions, user } from "../store";
import type { Session } from "../types";
import { VgpuPlace } from "./VgpuPlace";

export function SessionsView() {
  const all = sessions.value;
  const running = all.filter((session) => session.state !== "parked");
  const parked = all.length > running.length ? `, ${all.length - running.length} parked` : "";
  const remote = running.filter((session) => session.vgpus.some((vgpu) => !vgpu.local)).length;
  return (
    <Section
      title={user.value?.operator ? "Sessions" : "Your sessions"}
      summary={all.length > 0 ? `${running.length} running, ${remote} remotely${parked}` : ""}
    >
      {all.length === 0 ? (
        <p class="card empty">
          Nothing is running. Start a program with <code>gpupool run -- ./program</code>
        </p>
      ) : (
        <div class="card">
          <table class="sessions">
            <thead>
              <tr>
                <th scope="col">Session</th>
                <th scope="col">User</th>
                <th scope="col">State</th>
                <th scope="col">Runs on</th>
              </tr>
            </thead>
            <tbody>
              {all.map((session) => (
                <SessionRow key={session.id} session={session} />
              ))}
            </tbody>
          </table>
        </div>
      )}
    </Section>
  );
}

function SessionRow({ session }: { session: Session }) {
  const command = formatCommand(session.command);
  return (
    <tr data-session={session.id}>
      <th scope="row">
        <span class="name">{session.name}</span> <code class="muted">{session.id}</code>
        <code class="command muted" title={command}>
          {command}
        </code>
      </th>
      <td>
        {session.user}
        {session.home_node !== null && <span class="home muted"> from {session.home_node}</span>}
      </td>
      <td>
        <Badge tone={session.state === "running" ? "good" : session.state === "parked" ? "neutral" : "busy"} dot>
          {session.state}
        </Badge>
      </td>
      <td>
        {session.vgpus.map((vgpu, number) => (
          <VgpuPlace key={number} session={session} vgpu={vgpu} number={number} />
        ))}
      </td>
    </tr>
  );
}
