// @ts-check
/**
 * An OpenClaw hook transform. Null answers 204 and starts no turn.
 * @param {{ payload: { status?: unknown, build?: unknown, log?: unknown } }} request
 * @returns {{ message: string } | null}
 */
export default function transform({ payload }) {
  // A status that is not known to be good wakes the agent, so a change of format is not silence.
  if (/^(pass(ed)?|success|ok|queued|running)$/i.test(String(payload.status))) return null;
  const log = String(payload.log ?? "").slice(-2000);
  return { message: `Build ${String(payload.build).slice(0, 80)} did not pass. Say why, from the end of its log:\n${log}` };
}
