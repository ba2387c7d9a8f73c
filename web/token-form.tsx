import { useState } from "preact/hooks";
import { Card } from "../src/ui/parts.tsx";

/** Chats and word processors put quotes around what is pasted from them. */
const WRAPPING = /^[\s"'“”‘’`]+|[\s"'“”‘’`]+$/g;

/** `refusal` is another object each time that Joiner refuses a request. */
export function TokenForm({ refusal }: { refusal: object }) {
  const [seen, setSeen] = useState<object[]>([]);
  // The first refusal after a keystroke can be for a request that was sent before it.
  if (seen.length < 3 && !seen.includes(refusal)) setSeen([...seen, refusal]);
  return (
    <Card>
      <label class="controls">
        This dashboard needs its token.
        <input
          type="password"
          onInput={({ currentTarget }) => {
            sessionStorage.setItem("token", currentTarget.value.replaceAll(WRAPPING, ""));
            setSeen([refusal]);
          }}
        />
      </label>
      {sessionStorage.getItem("token") && (
        <p role="status" class={seen.length < 3 ? undefined : "bad"}>
          {seen.length < 3
            ? "Checking…"
            : "That is not the token. It is the value of DASHBOARD_TOKEN where Joiner runs."}
        </p>
      )}
    </Card>
  );
}
