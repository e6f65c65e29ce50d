comment: Limits from the scan scan.
---
name: limits_all_cls
description: 95% CL upper limit (CLs) for combination all, method cls. A dash stands
  for a point without a finite result.
keywords: []
data_file: limits_all_cls.yaml
