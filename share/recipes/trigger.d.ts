// What the gateway gives a trigger script.
declare const trigger: { state?: unknown };
declare function exec(args: { command: string }): Promise<{ aggregated: string }>;
declare function json(verdict: { fire: boolean; message?: string; state?: unknown }): void;
