// The same as rpc.mjs, on one connection of our own, for releases whose client cannot be borrowed.
// A new device that asks for every scope at once, from loopback, is paired with no approval. It logs
// in as OpenClaw's own device, so that the `openclaw` command and the agents' tools need none either.
import { Buffer } from "node:buffer";
import { createHash, createPublicKey, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";

const SCOPES = ["operator.admin", "operator.read", "operator.write", "operator.approvals", "operator.pairing"];
const state = process.argv[2];
const { gateway } = JSON.parse(readFileSync(`${state}/openclaw.json`, "utf8"));
const socket = new WebSocket(`ws://127.0.0.1:${gateway.port}`);
const challenge = Promise.withResolvers();
const waiting = new Map();

socket.onmessage = ({ data }) => {
  const frame = JSON.parse(data);
  if (frame.event === "connect.challenge") challenge.resolve(frame.payload.nonce);
  if (frame.type === "res") waiting.get(frame.id)?.(frame.ok ? frame.payload : { rpcError: frame.error.message });
};
socket.onclose = ({ code, reason }) => {
  console.error(`rpc-socket: closed with ${code} ${reason}`);
  process.exit(1);
};

function call(method, params) {
  const id = randomUUID();
  socket.send(JSON.stringify({ type: "req", id, method, params }));
  return new Promise((resolve) => waiting.set(id, resolve));
}

function rawKey(pem) {
  return createPublicKey(pem).export({ format: "jwk" }).x;
}

function identity() {
  const path = `${state}/identity/device.json`;
  if (!existsSync(path)) {
    const keys = generateKeyPairSync("ed25519");
    const publicKeyPem = keys.publicKey.export({ type: "spki", format: "pem" });
    const privateKeyPem = keys.privateKey.export({ type: "pkcs8", format: "pem" });
    const deviceId = createHash("sha256").update(Buffer.from(rawKey(publicKeyPem), "base64url")).digest("hex");
    mkdirSync(`${state}/identity`, { recursive: true });
    writeFileSync(path, JSON.stringify({ version: 1, deviceId, publicKeyPem, privateKeyPem, createdAtMs: Date.now() }));
  }
  return JSON.parse(readFileSync(path, "utf8"));
}

function device(nonce) {
  const { deviceId: id, publicKeyPem, privateKeyPem } = identity();
  const signedAt = Date.now();
  const claim = ["v2", id, "cli", "cli", "operator", SCOPES.join(), signedAt, gateway.auth.token, nonce].join("|");
  const signature = sign(null, Buffer.from(claim), privateKeyPem).toString("base64url");
  return { id, publicKey: rawKey(publicKeyPem), signature, signedAt, nonce };
}

const hello = await call("connect", {
  minProtocol: 3,
  maxProtocol: 4,
  client: { id: "cli", mode: "cli", version: "rig", platform: "linux" },
  role: "operator",
  scopes: SCOPES,
  auth: { token: gateway.auth.token },
  device: device(await challenge.promise),
});
if (hello.rpcError) throw new Error(hello.rpcError);
for await (const line of createInterface({ input: process.stdin })) {
  const { method, params } = JSON.parse(line);
  process.stdout.write(`RPC ${JSON.stringify(await call(method, params))}\n`);
}
