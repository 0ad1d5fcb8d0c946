.class public LCounter;
.field count:I
.method public native changed(I)V
.end method
.method public static add(LCounter;ILjava/lang/Object;)Ljava/lang/Object;
    .registers 5
    iget v0, p0, LCounter;->count:I
    shl-int/lit8 v1, p1, 2
    add-int/2addr v0, v1
    iput v0, p0, LCounter;->count:I
    invoke-virtual {p0, v0}, LCounter;->changed(I)V
    return-object p2
.end method
