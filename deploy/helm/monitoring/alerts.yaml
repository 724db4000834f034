groups:
  - name: callgate
    rules:
      - record: model_name:callgate_no_tool_call:ratio_rate30m
        # Too few choices make for a share that jumps about.
        expr: |
          sum by (model_name) (rate(vllm:tool_call_parser_invocations_total{outcome="no_tool_call"}[30m]))
          / sum by (model_name) (rate(vllm:tool_call_parser_invocations_total[30m]))
          and sum by (model_name) (increase(vllm:tool_call_parser_invocations_total[30m])) >= 100

      - alert: CallgateNoToolCallShareShifted
        expr: |
          abs(
            model_name:callgate_no_tool_call:ratio_rate30m
            - avg_over_time(model_name:callgate_no_tool_call:ratio_rate30m[1d] offset 1h)
          ) > 0.15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model_name }} calls tools much more or less often than over the last day."

      - alert: CallgateMalformedOrCutCalls
        expr: |
          sum by (model_name) (rate(callgate_choices_total{outcome=~"malformed|cut"}[15m]))
          / sum by (model_name) (rate(callgate_choices_total[15m])) > 0.02
          and sum by (model_name) (increase(callgate_choices_total{outcome=~"malformed|cut"}[15m])) >= 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 2% of the choices of {{ $labels.model_name }} hold a malformed or cut call."

      - alert: CallgateServerErrors
        expr: |
          sum by (model_name) (rate(callgate_requests_total{status="server_error"}[5m]))
          / sum by (model_name) (rate(callgate_requests_total[5m])) > 0.02
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 2% of the requests to {{ $labels.model_name }} fail in the server."

      - alert: CallgateOverloaded
        expr: sum by (model_name) (rate(callgate_refusals_total{reason="overloaded"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests to {{ $labels.model_name }} keep getting a 429."

      - alert: CallgateEngineDown
        expr: max by (model_name) (callgate_engine_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No gateway can reach an engine for {{ $labels.model_name }}."

      # A gateway exits when its embedded engine dies, so that shows here.
      - alert: CallgateDown
        expr: max by (job) (up{job=~".*callgate.*"}) == 0 or absent(up{job=~".*callgate.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway answers its scrape.
