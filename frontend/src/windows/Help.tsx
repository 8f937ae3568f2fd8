import { Body } from "../components/Body";
import { Copyable } from "../components/Copyable";
import { Section } from "../components/figures";
import { formatCommand } from "../format";
import { usePoolUrl } from "../pool/usePoolUrl";

const KEYS = [
  ["Ctrl K", "Search for a node, GPU, session, user or window"],
  ["F6", "The next window; with Shift, the one before"],
  ["Arrows", "On a window's frame, move it. With Shift resize it, and with Ctrl snap it"],
  ["Arrows", "In a table or on the map, go to another row or node"],
  ["M", "On a session on the map, move it"],
  ["Esc", "Give up a drag, or close a dialog or the window whose frame has the focus"],
];

export function Help() {
  const steps = {
    "Sign in once, on the machine where you work.": formatCommand(["gpupool", "login", usePoolUrl()]),
    "Run a CUDA program as it is, on a GPU of the pool.": "gpupool run -- ./program",
    "Or say what it needs.": "gpupool run --gpus 2 --memory 20G -- python train.py",
    "See your sessions.": "gpupool ps",
    "Move one to your own machine's GPU, or drag it there on the pool map.": "gpupool move NAME --to local",
  };
  return (
    <Body>
      <Section title="Get started">
        <ol class="steps">
          {Object.entries(steps).map(([step, command]) => (
            <li key={step}>
              {step}
              <Copyable text={command} what={command} />
            </li>
          ))}
        </ol>
        <p class="muted">
          <code>gpupool --help</code> lists the rest. Scripts can use the{" "}
          <a class="underlined" href="/api/docs" target="_blank">
            REST API
          </a>
          .
        </p>
      </Section>
      <Section title="Keys">
        <dl class="keys">
          {KEYS.map(([key, effect]) => (
            <div key={effect}>
              <dt>
                <kbd>{key}</kbd>
              </dt>
              <dd>{effect}</dd>
            </div>
          ))}
        </dl>
      </Section>
    </Body>
  );
}
