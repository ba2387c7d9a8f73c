import type { z } from "zod";
import type { KubeObject } from "../api/schema.ts";

/**
 * Reads one of Joiner's JSON annotations. They hold only hints, so one that was edited by hand or
 * written by a later release counts as absent.
 */
export function readAnnotation<T>(object: KubeObject, key: string, schema: z.ZodType<T>) {
  const text = object.metadata.annotations?.[key];
  if (text === undefined) return undefined;
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
