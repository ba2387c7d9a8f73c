/** Every provider's kind of node class. A new provider adds its own here. */
import type { ClassKind } from "../model/nodes/class-kind.ts";
import { EC2_KINDS } from "./ec2/class-kind.ts";
import { HyperpodNodeClasses } from "./hyperpod/class-kind.ts";

export const CLASS_KINDS: readonly ClassKind[] = [...EC2_KINDS, HyperpodNodeClasses];
