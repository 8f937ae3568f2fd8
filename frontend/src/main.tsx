import { render } from "preact";

import { App } from "./App";
import { connect } from "./socket";
import "./styles/theme.css";
import "./styles/frame.css";
import "./styles/gpus.css";
import "./styles/sessions.css";

const root = document.getElementById("panel");
if (root) render(<App />, root);
connect();
