<macros>
    <token name="@TOOL_VERSION@">0.1.0</token>
</macros>
