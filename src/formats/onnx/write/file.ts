import { create, toBinary } from "@bufbuild/protobuf";
import { type GraphProto, ModelProtoSchema, type ValueInfoProto, ValueInfoProtoSchema } from "onnx-buf";
import type { Wire } from "./graph.ts";
import { qonnxDomain } from "./quantizers.ts";

const versions = { ir: 9n, standard: 20n, qonnx: 1n };

/** With `openAxis`, the first axis has that name and no length. */
export function valueInfo({ name, shape, type }: Wire, openAxis: string | undefined): ValueInfoProto {
  const dim = shape.map((length, axis) => ({
    value:
      axis === 0 && openAxis !== undefined
        ? ({ case: "dimParam", value: openAxis } as const)
        : ({ case: "dimValue", value: BigInt(length) } as const),
  }));
  return create(ValueInfoProtoSchema, {
    name,
    type: { value: { case: "tensorType", value: { elemType: type, shape: { dim } } } },
  });
}

export function fileOf(
  graph: GraphProto,
  isQonnx = false,
  metadataProps: { key: string; value: string }[] = [],
): Uint8Array {
  const file = create(ModelProtoSchema, {
    irVersion: versions.ir,
    producerName: "trigsmith",
    metadataProps,
    opsetImport: [
      { domain: "", version: versions.standard },
      ...(isQonnx ? [{ domain: qonnxDomain, version: versions.qonnx }] : []),
    ],
    graph,
  });
  return toBinary(ModelProtoSchema, file);
}
