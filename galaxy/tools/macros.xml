<macros>
    <import>version_macros.xml</import>
    <token name="@VERSION_SUFFIX@">0</token>
    <token name="@PROFILE@">25.1</token>
    <token name="@ENDINGS@">(\.aln)?\.(fa|fas|fna|fasta|gb|gbk|gbff)(\.gz)?\Z</token>
    <token name="@PAGE_HELP@">Galaxy shows the page as plain text unless an administrator has allowed this tool's HTML. Download it and open it in a browser, which needs no network. The other outputs hold the same results.</token>
    <xml name="edam">
        <edam_topics>
            <edam_topic>topic_0084</edam_topic>
        </edam_topics>
        <edam_operations>
            <edam_operation>operation_0324</edam_operation>
        </edam_operations>
    </xml>
    <xml name="requirements" tokens="image">
        <requirements>
            <!-- Neither is published: containers/build makes the image. -->
            <requirement type="package" version="@TOOL_VERSION@">cladeweave</requirement>
            <container type="docker">localhost/cladeweave/@IMAGE@:@TOOL_VERSION@</container>
            <yield/>
        </requirements>
    </xml>
    <xml name="gpu_requirements" tokens="image">
        <expand macro="requirements" image="@IMAGE@">
            <resource type="cuda_device_count_min">0</resource>
            <resource type="cuda_device_count_max">1</resource>
        </expand>
    </xml>
    <xml name="version_command">
        <version_command>cladeweave --version</version_command>
    </xml>
    <xml name="plain_text">
        <validator type="regex" message="Use only letters, digits, spaces, commas, dots, hyphens and underscores.">[A-Za-z0-9 ,._-]*$</validator>
    </xml>
    <xml name="installed_model">
        <param name="installed" type="select" label="Installed model" help="An administrator lists these in cladeweave_models.loc.">
            <options from_data_table="cladeweave_models"/>
            <validator type="no_options" message="No model is installed on this server."/>
        </param>
    </xml>
    <xml name="history_model">
        <param name="history" type="data" format="tar" label="Model" help="The archive that the tool cladeweave pretrain wrote, or a tar archive of a model's directory."/>
    </xml>
    <xml name="citations">
        <citations>
            <citation type="bibtex">@misc{cladeweave, title = {cladeweave @TOOL_VERSION@}, author = {{cladeweave developers}}, year = {2027}}</citation>
            <yield/>
        </citations>
    </xml>
    <xml name="phylotune_citations">
        <expand macro="citations">
            <citation type="doi">10.1038/s41467-025-61684-3</citation>
        </expand>
    </xml>
</macros>
