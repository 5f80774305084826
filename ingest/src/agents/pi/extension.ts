// Tells spanwatch what pi is doing, and lets its breakpoints stop a call.
// `spanwatch setup pi --undo` removes this file. spanwatch-seal:0:0000000000000000
import { execFile } from "node:child_process";

const PROGRAM = "spanwatch";
// A subagent is another pi, which inherits this.
const PARENT = "SPANWATCH_PI_SESSION";

type Input = Record<string, unknown>;
type Call = { id: string; tool: string; input: Input };
type Reply = { deny?: string; input?: Input };

interface Context {
  cwd: string;
  signal?: AbortSignal;
  isIdle(): boolean;
  sessionManager: { getSessionId(): string; getSessionFile(): string | undefined };
}

interface Events {
  session_start: object;
  session_shutdown: { reason?: string };
  before_agent_start: { prompt: string };
  message_end: { message: { stopReason?: string } };
  agent_settled: { aborted?: boolean };
  tool_execution_start: { toolCallId: string; toolName: string; args: Input };
  tool_execution_end: { toolCallId: string; isError: boolean; result: Input; durationMs?: number };
  tool_call: { toolCallId: string; toolName: string; input: Input };
  ui_prompt_start: { title?: string };
  ui_prompt_end: object;
}

interface Pi {
  on<Name extends keyof Events>(
    name: Name,
    handler: (event: Events[Name], context: Context) => unknown,
  ): void;
}

// Without spanwatch there is no reply, and pi goes on. A hook that is killed may have held a call.
function hook(payload: object, signal?: AbortSignal): Promise<Reply> {
  return new Promise((resolve) => {
    const options = { signal, maxBuffer: Infinity };
    const child = execFile(PROGRAM, ["hook", "--agent", "pi"], options, (error, printed) => {
      if (error?.signal || signal?.aborted) resolve({ deny: "Operation aborted" });
      else resolve(error || !printed ? {} : JSON.parse(printed));
    });
    child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
  });
}

export default function (pi: Pi): void {
  const running = new Map<string, Call>();
  let names = {};
  let failed = false;
  let sent: Promise<unknown> = Promise.resolve();

  // In order, and without making pi wait.
  function tell(event: string, more: object = {}): void {
    const payload = { event, ...names, ...more };
    sent = sent.then(() => hook(payload)).catch(() => {});
  }

  pi.on("session_start", (_, { cwd, sessionManager }) => {
    const id = sessionManager.getSessionId();
    const [pid, parent] = process.env[PARENT]?.split(" ") ?? [];
    if (parent && pid !== String(process.pid) && !sessionManager.getSessionFile()) {
      names = { session: parent, subagent: id };
    } else {
      names = { session: id, cwd };
      process.env[PARENT] = `${process.pid} ${id}`;
    }
  });
  pi.on("before_agent_start", ({ prompt }) => tell("prompt", { prompt }));
  pi.on("tool_execution_start", ({ toolCallId: id, toolName: tool, args: input }) => {
    running.set(id, { id, tool, input });
  });
  pi.on("tool_call", async ({ toolCallId: id, toolName: tool, input }, { signal }) => {
    if (process.env.SPANWATCH_PI_NO_SUBAGENTS && /agent|^task$|delegate/i.test(tool)) {
      const reason = "A breakpoint can stop a subagent only after `spanwatch setup pi`.";
      return { block: true, reason };
    }
    await sent;
    const reply = await hook({ event: "call", ...names, id, tool, input }, signal);
    if (reply.deny) return { block: true, reason: reply.deny };
    if (reply.input) {
      for (const name of Object.keys(input)) delete input[name];
      Object.assign(input, reply.input);
    }
    return undefined;
  });
  pi.on("tool_execution_end", ({ toolCallId, isError, result, durationMs }) => {
    const call = running.get(toolCallId);
    running.delete(toolCallId);
    if (call) tell("result", { ...call, isError, content: result.content, durationMs });
  });
  // Calls are asked about one after the other, so a dialog is about the latest.
  pi.on("ui_prompt_start", ({ title }, context) => {
    if (!context.isIdle()) tell("dialog", { ...[...running.values()].at(-1), title });
  });
  pi.on("ui_prompt_end", () => tell("dialog closed"));
  pi.on("message_end", ({ message }) => {
    failed = message.stopReason === "error";
  });
  pi.on("agent_settled", ({ aborted }) => tell("idle", { aborted, failed }));
  pi.on("session_shutdown", async ({ reason }) => {
    if (reason !== "reload") tell("exit");
    await sent;
  });
}
