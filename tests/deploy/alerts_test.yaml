# promtool test rules tests/deploy/alerts_test.yaml
rule_files: [../../deploy/helm/monitoring/alerts.yaml]

tests:
  - name: a shift either way fires, but not a steady share or a trickle of requests
    interval: 1m
    input_series:
      - {series: 'vllm:tool_call_parser_invocations_total{model_name="up",outcome="no_tool_call"}', values: 0+2x180 366+6x60}
      - {series: 'vllm:tool_call_parser_invocations_total{model_name="up",outcome="tool_call"}', values: 0+8x180 1444+4x60}
      - {series: 'vllm:tool_call_parser_invocations_total{model_name="down",outcome="no_tool_call"}', values: 0+5x180 900+0x60}
      - {series: 'vllm:tool_call_parser_invocations_total{model_name="down",outcome="tool_call"}', values: 0+5x180 910+10x60}
      - {series: 'vllm:tool_call_parser_invocations_total{model_name="steady",outcome="no_tool_call"}', values: 0+9x240}
      - {series: 'vllm:tool_call_parser_invocations_total{model_name="steady",outcome="tool_call"}', values: 0+1x240}
      - {series: 'vllm:tool_call_parser_invocations_total{model_name="trickle",outcome="no_tool_call"}', values: 0+0x180 1+1x60}
      - {series: 'vllm:tool_call_parser_invocations_total{model_name="trickle",outcome="tool_call"}', values: 0+1x180 180+0x60}
    alert_rule_test:
      - {eval_time: 3h, alertname: CallgateNoToolCallShareShifted}
      - eval_time: 3h40m
        alertname: CallgateNoToolCallShareShifted
        exp_alerts:
          - exp_labels: {severity: warning, model_name: up}
            exp_annotations: {summary: up calls tools much more or less often than over the last day.}
          - exp_labels: {severity: warning, model_name: down}
            exp_annotations: {summary: down calls tools much more or less often than over the last day.}

  - name: malformed and cut calls count together, and a single one does not fire
    interval: 1m
    input_series:
      - {series: 'callgate_choices_total{model_name="bad",outcome="tool_call"}', values: 0+70x30}
      - {series: 'callgate_choices_total{model_name="bad",outcome="malformed"}', values: 0+1x30}
      - {series: 'callgate_choices_total{model_name="bad",outcome="cut"}', values: 0+1x30}
      - {series: 'callgate_choices_total{model_name="good",outcome="tool_call"}', values: 0+70x30}
      - {series: 'callgate_choices_total{model_name="good",outcome="cut"}', values: 0+1x30}
      - {series: 'callgate_choices_total{model_name="quiet",outcome="cut"}', values: 0x17 1x12}
    alert_rule_test:
      - eval_time: 30m
        alertname: CallgateMalformedOrCutCalls
        exp_alerts:
          - exp_labels: {severity: warning, model_name: bad}
            exp_annotations: {summary: Over 2% of the choices of bad hold a malformed or cut call.}

  - name: the server's errors and 429s fire, and the clients' errors do not
    interval: 1m
    input_series:
      - {series: 'callgate_requests_total{model_name="bad",status="ok"}', values: 0+20x15}
      - {series: 'callgate_requests_total{model_name="bad",status="server_error"}', values: 0+1x15}
      - {series: 'callgate_refusals_total{model_name="bad",reason="overloaded"}', values: 0+1x15}
      - {series: 'callgate_requests_total{model_name="good",status="client_error"}', values: 0+99x15}
      - {series: 'callgate_requests_total{model_name="good",status="server_error"}', values: 0+1x15}
      - {series: 'callgate_refusals_total{model_name="good",reason="unauthorized"}', values: 0+9x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: CallgateServerErrors
        exp_alerts:
          - exp_labels: {severity: critical, model_name: bad}
            exp_annotations: {summary: Over 2% of the requests to bad fail in the server.}
      - eval_time: 15m
        alertname: CallgateOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, model_name: bad}
            exp_annotations: {summary: Requests to bad keep getting a 429.}

  - name: engines and gateways are down only when the last one is
    interval: 1m
    input_series:
      - {series: 'callgate_engine_up{model_name="m",instance="a"}', values: 0x10}
      - {series: 'callgate_engine_up{model_name="m",instance="b"}', values: 1x5 0x4}
      - {series: 'up{job="prod/callgate",instance="a"}', values: 0x20}
      - {series: 'up{job="prod/callgate",instance="b"}', values: 1x15 0x4}
    alert_rule_test:
      - {eval_time: 5m, alertname: CallgateEngineDown}
      - eval_time: 10m
        alertname: CallgateEngineDown
        exp_alerts:
          - exp_labels: {severity: critical, model_name: m}
            exp_annotations: {summary: No gateway can reach an engine for m.}
      - {eval_time: 15m, alertname: CallgateDown}
      - eval_time: 20m
        alertname: CallgateDown
        exp_alerts:
          - exp_labels: {severity: critical, job: prod/callgate}
            exp_annotations: {summary: No gateway answers its scrape.}
      - eval_time: 30m
        alertname: CallgateDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No gateway answers its scrape.}
